import { retryRejects } from '../../../engine/commands/run.js';
import { addAction, type Register } from '../../command.js';
import { JOB_HELP } from '../../job-argument.js';
import { runFile } from '../run.js';

export const retry: Register = (parent) => {
  const command = parent
    .command('retry')
    .description('send the rejected documents again, as the source has them now')
    .argument('<job>', JOB_HELP.file)
    .option('--wait', 'if the job is running, queue behind it');
  addAction<{ wait?: boolean }>(command, 'streams', (call) =>
    runFile(call, call.args[0]!, { wait: call.flags.wait }, retryRejects),
  );
};
