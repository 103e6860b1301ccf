import { type Command, Option } from 'commander';
import type { RunOptions } from '../../engine/commands/session.js';
import { temporalExecutor } from '../../temporal/index.js';
import { addTemporalFlags, type TemporalFlags, temporalOptions } from './temporal-flags.js';

/** The flags that become run options of the same name. Only these are copied, because others, such as -p, may hold secrets. */
const RUN_OPTION_FLAGS = [
  'full',
  'purge',
  'adoptState',
  'allowResend',
  'follow',
  'dryRun',
  'errorLimit',
  'wait',
  'unlessPaused',
] as const;

export interface RunFlags extends Pick<RunOptions, (typeof RUN_OPTION_FLAGS)[number]>, TemporalFlags {
  from?: string;
  to?: string;
}

/** The flags that decide what a run reads and where, which `sync check` and `sync plan` take too. */
export function addScopeFlags(command: Command): Command {
  const purge = new Option(
    '--purge',
    'like --full, and remove the old rows and history, also of documents that are gone',
  );
  command
    .addOption(new Option('--full', 'send every document again').conflicts(['from', 'to']))
    .addOption(purge.implies({ full: true }).conflicts(['from', 'to']))
    .option('--from <value>', 'backfill from this cursor value, leaving the watermark alone')
    .option('--to <value>', 'backfill up to, and not including, this cursor value')
    .option(
      '--adopt-state',
      'keep a watermark that was saved for another source, filter, cursor or destination',
    )
    .option('--allow-resend', 'load into a non-empty destination that would keep re-sent documents twice');
  return addTemporalFlags(command);
}

export function runOptions(flags: RunFlags): RunOptions {
  const { from, to } = flags;
  return {
    ...Object.fromEntries(RUN_OPTION_FLAGS.map((name) => [name, flags[name]])),
    backfill: from === undefined && to === undefined ? undefined : { from, to },
    executor: temporalExecutor(temporalOptions(flags)),
  };
}
