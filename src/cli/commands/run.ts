import { Option } from 'commander';
import { runJob } from '../../engine/commands/run.js';
import type { Invocation, RunOptions } from '../../engine/commands/session.js';
import { emptyRunResult, outcomeOf, type RunResult } from '../../engine/runtime/result.js';
import { redactor } from '../../job/secrets/redact.js';
import { SyncError } from '../../plugin/errors.js';
import { type Call, exitStatus } from '../call.js';
import { addAction, forEachJobFile, type Register } from '../command.js';
import { addScopeFlags, type RunFlags, runOptions } from '../flags/run-flags.js';
import { wholeNumber } from '../flags/values.js';
import { guessJobName, JOB_HELP, loadInvocation } from '../job-argument.js';
import { summary } from '../output/summary.js';

/** Runs one job file, prints its result, and returns its exit status. */
export async function runFile(
  call: Call<{ restoreState?: boolean; wait?: boolean }>,
  file: string,
  options: RunOptions,
  command: (invocation: Invocation) => Promise<RunResult>,
): Promise<number> {
  const use = call.flags.restoreState ? 'restore' : 'import';
  let printsRows = false;
  const result = await loadInvocation(call, file, options, use).then(
    (invocation) => {
      printsRows = invocation.job.nodes.some(({ spec }) => spec.settings.use === 'stdout');
      return command(invocation);
    },
    (error: unknown): RunResult => ({
      ...emptyRunResult(guessJobName(file)!),
      ...outcomeOf(error, call.stop, redactor({})),
    }),
  );
  if (result.error) call.terminal.log('error', result.error);
  call.terminal.result(result, summary(result), { printsRows });
  return exitStatus(result);
}

export const run: Register = (parent) => {
  const command = parent
    .command('run')
    .description('copy what changed, first finishing an unfinished run')
    .argument('<job...>', JOB_HELP.files);
  const follow = new Option('--follow', 'go on copying changes until stopped');
  const restore = new Option('--restore-state', "replace the job's state with its bundle's snapshot");
  addScopeFlags(command)
    .addOption(follow.conflicts(['from', 'to', 'dryRun']))
    .option('--dry-run', 'read and convert, but change nothing')
    .option('--error-limit <n>', 'tolerate this many rejected documents', wholeNumber)
    .addOption(restore.conflicts(['dryRun', 'stream']))
    .option('--wait', 'if the job is running, queue behind it')
    .option('--unless-paused', 'exit 3 if the job is paused; for outside schedulers');

  addAction<RunFlags & { restoreState?: boolean }>(command, 'streams', async (call) => {
    if (call.flags.follow && call.args.length > 1)
      throw SyncError.refused(
        '--follow takes one job, since it never gets to a second.',
        'Start a process for each.',
      );
    const options = runOptions(call.flags);
    return forEachJobFile(call, (file) => runFile(call, file, options, runJob));
  });
};
