// What all commands share: their flags, their signals, and how a failure ends them.
import { constants } from 'node:os';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { ending, type RunResult } from '../engine/result.js';
import { redactor } from '../job/secrets.js';
import { SyncError } from '../plugin/errors.js';
import { option } from '../plugin/options.js';
import { jobNameOf } from './job-argument.js';
import { parametersOf } from './parameters.js';
import { Terminal } from './terminal.js';

export type Register = (parent: Command) => void;

export const EXIT = { success: 0, failed: 1, refused: 2, busy: 3 } as const;

export interface CommonFlags {
  json?: boolean;
  stream?: string;
  state?: string;
  param?: string[];
  /** DataX's name for it. */
  params?: string[];
  logLevel: string;
}

/** One call of a command. */
export interface Call<Flags = unknown> {
  /** The positional arguments. */
  args: string[];
  flags: Flags & CommonFlags;
  parameters: Record<string, string>;
  terminal: Terminal;
  stop: AbortSignal;
}

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function positiveNumber(text: string): number {
  if (!/^[1-9]\d{0,3}$/.test(text))
    throw new InvalidArgumentError('It must be a whole number from 1 to 9999.');
  return Number(text);
}

const TEN_YEARS = 3650 * 86_400_000;

/** In milliseconds. */
export function timeSpan(text: string): number {
  const milliseconds = option.duration.safeParse(text).data;
  if (milliseconds && milliseconds <= TEN_YEARS) return milliseconds;
  throw new InvalidArgumentError(
    'It must be a duration with a unit, such as 30s, 15m or 2h, of at most 10 years.',
  );
}

/** For an edit that asks nothing, so that a script can pass --yes to every one, as `state reset` needs. */
export function needlessYes(): Option {
  return new Option('-y, --yes').hideHelp();
}

/** A signal's own status is put in by `define`. */
export function exitStatus({ status, errorKind }: Pick<RunResult, 'status' | 'errorKind'>): number {
  if (status === 'succeeded') return EXIT.success;
  return errorKind === 'refused' || errorKind === 'busy' ? EXIT[errorKind] : EXIT.failed;
}

/** Of several jobs' statuses, the one that most needs attention. */
export function worstOf(statuses: number[]): number {
  return [EXIT.failed, EXIT.refused, EXIT.busy].find((status) => statuses.includes(status)) ?? EXIT.success;
}

function gather(value: string, all: string[] = []): string[] {
  return [...all, value];
}

/** The first signal asks for a clean stop. The second does not wait, which is as safe as any crash. */
function stopOnSignal(terminal: Terminal): { stop: AbortSignal; status(): number | undefined } {
  const controller = new AbortController();
  let status: number | undefined;
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.on(signal, () => {
      const code = 128 + constants.signals[signal];
      if (status !== undefined) process.exit(code);
      status = code;
      terminal.log('warn', 'Stopping after the batch in flight. A second signal exits at once.');
      controller.abort(new Error(`Stopped by ${signal}.`));
    });
  }
  return { stop: controller.signal, status: () => status };
}

/** What a command works on. Scripts may pass the same flags to all, so those that mean nothing to one are only hidden. */
type Scope = 'streams' | 'job' | 'nothing';

/** Adds the common flags and the action, which returns an exit status unless it is 0. */
export function define<Flags>(
  command: Command,
  action: (call: Call<Flags>) => Promise<number | undefined>,
  scope: Scope = 'streams',
): void {
  command
    .addOption(new Option('--stream <name>', 'only this stream').hideHelp(scope !== 'streams'))
    .addOption(
      new Option('--state <file>', 'the state file (default: $TIDEMARK_STATE, else by the job)').hideHelp(
        scope === 'nothing',
      ),
    )
    .option('-p, --param <NAME=value>', 'fill ${NAME} in the job; repeatable; also "-Da=1 -Db=2"', gather)
    .addOption(new Option('--params <text>').argParser(gather).hideHelp())
    .option('--json', 'print one JSON object per job')
    .addOption(
      new Option('--log-level <level>', 'what to log on standard error')
        .choices(['debug', 'info', 'warn', 'error'])
        .default('info'),
    )
    .action(async () => {
      const flags = command.opts<Flags & CommonFlags>();
      const terminal = new Terminal(flags);
      const signals = stopOnSignal(terminal);
      let status: number;
      try {
        if (scope === 'job' && flags.stream !== undefined)
          throw SyncError.refused('This applies to a whole job.', 'Leave out --stream.');
        const call = {
          args: command.args,
          flags,
          parameters: parametersOf([...(flags.params ?? []), ...(flags.param ?? [])]),
          terminal,
          stop: signals.stop,
        };
        status = (await action(call)) ?? EXIT.success;
      } catch (error) {
        const end = ending(error, signals.stop, redactor({}));
        if (end.error) terminal.log('error', end.error);
        terminal.result({ job: jobNameOf(command.args[0]), ...end }, () => '');
        status = exitStatus(end);
      }
      process.exitCode = signals.status() ?? status;
    });
}
