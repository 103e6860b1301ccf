// What all commands share: their flags, their signals, and how a failure ends them.
import { constants } from 'node:os';
import { type Command, Option } from 'commander';
import { outcomeOf } from '../engine/runtime/result.js';
import { redactor } from '../job/secrets/redact.js';
import { SyncError } from '../plugin/errors.js';
import { EXIT, exitStatus, worstOf } from './call.js';
import { repeated } from './flags/values.js';
import { jobNameOf } from './job-argument.js';
import { catchUnhandled } from './last-resort.js';
import { parametersOf } from './flags/parameters.js';
import { checkPathFlags } from './flags/path-flags.js';
import { Terminal } from './output/terminal.js';

export type Register = (parent: Command) => void;

interface CommonFlags {
  json?: boolean;
  stream?: string[];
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

/** For an edit that asks nothing, so that a script can pass --yes to every one, as `state reset` needs. */
export function needlessYes(): Option {
  return new Option('-y, --yes').hideHelp();
}

/** The first signal asks for a clean stop. The second does not wait, which is as safe as any crash. */
function stopOnSignal(terminal: Terminal, controller: AbortController): () => number | undefined {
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
  return () => status;
}

/** Reports a command that failed before it had a result of its own, and returns its exit status. */
function fail(
  { terminal, stop }: Pick<Call, 'terminal' | 'stop'>,
  job: string | undefined,
  error: unknown,
): number {
  const end = outcomeOf(error, stop, redactor({}));
  if (end.error) terminal.log('error', end.error);
  terminal.result({ job: jobNameOf(job), ...end }, () => '');
  return exitStatus(end);
}

/** Takes the arguments in turn. A job that fails does not hold back the next, but a signal does. */
export async function forEachJobFile(call: Call, action: (file: string) => Promise<number>): Promise<number> {
  const statuses: number[] = [];
  for (const file of call.args) {
    if (call.stop.aborted) break;
    statuses.push(await action(file).catch((error: unknown) => fail(call, file, error)));
  }
  return worstOf(statuses);
}

const STATE_HELP = "the state file (default: $TIDEMARK_STATE, the job's state.path, or state/sync.db)";

/** What a command works on. Scripts may pass the same flags to all, so those that mean nothing to one are only hidden. */
type Scope = 'streams' | 'job' | 'nothing';

/** Adds the common flags and the action, which returns an exit status unless it is 0. */
export function define<Flags>(
  command: Command,
  action: (call: Call<Flags>) => Promise<number> | Promise<void>,
  scope: Scope = 'streams',
): void {
  command
    .addOption(
      new Option('--stream <name>', 'only this stream; repeatable')
        .argParser(repeated)
        .hideHelp(scope !== 'streams'),
    )
    .addOption(new Option('--state <file>', STATE_HELP).hideHelp(scope === 'nothing'))
    .option('-p, --param <NAME=value>', 'fill ${NAME} in the job; repeatable; also "-Da=1 -Db=2"', repeated)
    .addOption(new Option('--params <text>').argParser(repeated).hideHelp())
    .option('--json', 'print one JSON object per job')
    .addOption(
      new Option('--log-level <level>', 'what to log on standard error')
        .choices(['debug', 'info', 'warn', 'error'])
        .default('info'),
    )
    .action(async () => {
      const flags = command.opts<Flags & CommonFlags>();
      const terminal = new Terminal(flags);
      const controller = new AbortController();
      const stop = controller.signal;
      const signalStatus = stopOnSignal(terminal, controller);
      const failWith = (error: unknown): number => fail({ terminal, stop }, command.args[0], error);
      const unhandled = catchUnhandled(
        (error) => {
          controller.abort(error);
        },
        (error) => process.exit(failWith(error)),
      );
      let status: number;
      try {
        if (scope === 'job' && flags.stream !== undefined)
          throw SyncError.refused(
            `\`sync ${command.name()}\` applies to a whole job.`,
            'Leave out --stream.',
          );
        checkPathFlags(command);
        const call = {
          args: command.args,
          flags,
          parameters: parametersOf([...(flags.params ?? []), ...(flags.param ?? [])]),
          terminal,
          stop,
        };
        const returned = await action(call);
        status = typeof returned === 'number' ? returned : EXIT.success;
      } catch (error) {
        status = failWith(error);
      }
      // A command that had nothing left to stop has not reported the error.
      if (status === EXIT.success && unhandled()) status = failWith(unhandled());
      process.exitCode = signalStatus() ?? status;
    });
}
