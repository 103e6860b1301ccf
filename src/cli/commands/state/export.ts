import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { SyncError } from '../../../plugin/errors.js';
import { pluralize } from '../../../plugin/helpers/text.js';
import { exportState } from '../../../state/store/export.js';
import { addAction, type Register } from '../../command.js';
import { JOB_HELP } from '../../job-argument.js';
import { requireState, withJobState } from '../../with-state.js';

/** Through a second file, so that a failure leaves an earlier export whole. It holds documents, so it is private. */
function writeWhole(file: string, text: string): void {
  try {
    // A file that exists would keep its mode.
    rmSync(`${file}.part`, { force: true });
    writeFileSync(`${file}.part`, text, { flag: 'wx', mode: 0o600, flush: true });
    renameSync(`${file}.part`, file);
  } catch (error) {
    throw SyncError.refused(
      `Cannot write ${file}: ${(error as Error).message}.`,
      'Name another file with --output.',
    );
  }
}

export const exportCommand: Register = (parent) => {
  const command = parent
    .command('export')
    .description('print watermarks, unfinished work and rejects as portable JSON')
    .argument('<job>', JOB_HELP.orName)
    .option('-o, --output <file>', 'write it to this file');

  addAction<{ output?: string }>(command, 'streams', (call) =>
    withJobState(call, async (state) => {
      await requireState(state);
      const { job, store } = state;
      const portable = await exportState(store, job, call.flags.stream);
      const text = JSON.stringify(portable, null, call.flags.json ? 0 : 2);
      const { output = '-' } = call.flags;
      if (output === '-') process.stdout.write(`${text}\n`);
      else {
        const file = resolve(output);
        writeWhole(file, `${text}\n`);
        call.terminal.result(
          { job, status: 'succeeded', file },
          () => `${job}: wrote the state of ${pluralize(portable.streams.length, 'stream')} to ${file}`,
        );
      }
    }),
  );
};
