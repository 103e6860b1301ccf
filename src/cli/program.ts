import { Command, CommanderError } from 'commander';
import { ownPackage } from '../job/plugins/package-json.js';
import { type Redact, redactor } from '../job/secrets/redact.js';
import { EXIT } from './call.js';
import type { Register } from './command.js';
import { bundle } from './commands/bundle.js';
import { cancel } from './commands/cancel.js';
import { check } from './commands/check.js';
import { convert } from './commands/convert.js';
import { init } from './commands/init.js';
import { pause, resume } from './commands/pause.js';
import { plan } from './commands/plan.js';
import { plugins } from './commands/plugins.js';
import { dismiss, list, retry } from './commands/rejects.js';
import { run } from './commands/run.js';
import { runs } from './commands/runs.js';
import { schedule } from './commands/schedule.js';
import { reset, rollback, set } from './commands/state/edit.js';
import { history, show } from './commands/state/show.js';
import { exportCommand, importCommand } from './commands/state/transfer.js';
import { erase } from './commands/tables/erase.js';
import { rebuild } from './commands/tables/rebuild.js';
import { verify } from './commands/verify.js';
import { wait } from './commands/wait.js';
import { worker } from './commands/worker.js';
import { refuseRepeatedFlags, refuseSecretArguments, usageRedactor } from './flags/guards.js';
import { looksLikeJobFile } from './job-argument.js';

const EXIT_HELP = `
Exit status: 0 success, 1 failed, 2 refused with nothing touched, 3 already
running or paused, 130 or 143 stopped by a signal with checkpoints saved.`;

function addCommands(parent: Command, commands: Register[]): void {
  for (const register of commands) register(parent);
}

export function buildProgram(redact: Redact = redactor({})): Command {
  const program = new Command('sync')
    .description('Tidemark copies what changed in MongoDB into ClickHouse, and remembers where it stopped.')
    .version(ownPackage().version)
    .addHelpText('after', EXIT_HELP)
    .configureOutput({
      outputError: (text, write) => {
        write(redact(text));
      },
    })
    .showHelpAfterError('Add --help to see what it takes.')
    .hook('preAction', (_, command) => {
      refuseSecretArguments(command);
    })
    .exitOverride();
  addCommands(program.commandsGroup('Copying:'), [init, check, plan, run, verify]);
  addCommands(program.commandsGroup('Keeping it running:'), [schedule, runs, wait, pause, resume, cancel]);
  addCommands(program.commandsGroup('Changing what is stored:'), [rebuild, erase]);
  const state = program.command('state').description('show, edit and move watermarks');
  addCommands(state, [show, history, set, reset, rollback, exportCommand, importCommand]);
  const rejects = program
    .command('rejects')
    .description('see and settle the documents that could not be written');
  addCommands(rejects, [list, retry, dismiss]);
  addCommands(program.commandsGroup('More:'), [convert, plugins, bundle, worker]);
  refuseRepeatedFlags(program);
  return program.helpCommand(true);
}

/** Returns the exit status. If `intercept` returns a status, it has handled the call and no command runs. */
export async function runProgram(
  args: string[],
  intercept: (commands: string[]) => number | undefined,
): Promise<number> {
  const redact = usageRedactor(args);
  const program = buildProgram(redact);
  const status = intercept([...program.commands.map((command) => command.name()), 'help']);
  if (args.length === 0) program.outputHelp();
  if (args.length === 0 || status !== undefined) return status ?? EXIT.success;

  try {
    if (looksLikeJobFile(args[0]!))
      program.error(`error: a command must come first, as in: sync run ${args[0]!}`);
    await program.parseAsync(args, { from: 'user' });
    return Number(process.exitCode ?? EXIT.success);
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0) return EXIT.success;
    if (args.includes('--json'))
      console.log(JSON.stringify({ job: null, status: 'failed', error: redact(error.message) }));
    return EXIT.refused;
  }
}
