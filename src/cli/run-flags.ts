import { type Command, Option } from 'commander';
import type { RunOptions } from '../engine/context.js';
import { addTemporalFlags, type TemporalFlags, temporalOptions } from './temporal-flags.js';

export interface RunFlags extends Omit<RunOptions, 'backfill' | 'temporal'>, TemporalFlags {
  from?: string;
  to?: string;
}

/** The flags that decide what a run reads and where, which `sync check` and `sync plan` take too. */
export function addScopeFlags(command: Command): Command {
  command
    .addOption(new Option('--full', 'send every document again').conflicts(['from', 'to']))
    .option('--from <value>', 'backfill from this cursor value, leaving the watermark alone')
    .option('--to <value>', 'backfill up to, and not including, this cursor value')
    .option('--adopt-state', 'keep a watermark that was saved for another source, filter, cursor or table')
    .option('--allow-resend', 'load into a non-empty table where documents sent twice count twice');
  return addTemporalFlags(command);
}

export function runOptions({
  from,
  to,
  full,
  adoptState,
  allowResend,
  follow,
  dryRun,
  errorLimit,
  wait,
  unlessPaused,
  ...rest
}: RunFlags): RunOptions {
  const backfill = from === undefined && to === undefined ? undefined : { from, to };
  const temporal = temporalOptions(rest);
  return {
    backfill,
    full,
    adoptState,
    allowResend,
    follow,
    dryRun,
    errorLimit,
    wait,
    unlessPaused,
    temporal,
  };
}
