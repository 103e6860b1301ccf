import { type Command, Option } from 'commander';
import type { RunOptions } from '../engine/context.js';

export interface RunFlags extends Omit<RunOptions, 'backfill'> {
  from?: string;
  to?: string;
}

/** The flags that decide what a run reads, which `sync plan` takes too. */
export function addScopeFlags(command: Command): Command {
  return command
    .addOption(new Option('--full', 'send every document again').conflicts(['from', 'to']))
    .option('--from <value>', 'backfill from this cursor value, leaving the watermark alone')
    .option('--to <value>', 'backfill up to, and not including, this cursor value')
    .option('--adopt-state', 'keep a watermark that was saved for another source, filter, cursor or table')
    .option('--allow-resend', 'load into a non-empty table where documents sent twice count twice');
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
}: RunFlags): RunOptions {
  const backfill = from === undefined && to === undefined ? undefined : { from, to };
  return { backfill, full, adoptState, allowResend, follow, dryRun, errorLimit, wait, unlessPaused };
}
