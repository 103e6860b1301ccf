// `sync state export` and `import`.
import { createReadStream } from 'node:fs';
import { resolve } from 'node:path';
import { SyncError } from '../../../plugin/errors.js';
import { decodeText } from '../../../plugin/helpers/decode.js';
import { requireLocalPath } from '../../../plugin/helpers/local-path.js';
import { pluralize } from '../../../plugin/helpers/text.js';
import { isChosen, unknownName } from '../../../plugin/state/label.js';
import { exportState, parseExport } from '../../../state/store/export.js';
import { addAction, ignoredYesFlag, type Register } from '../../command.js';
import { JOB_HELP } from '../../job-argument.js';
import { replacePrivateFile } from '../../output/files.js';
import { type JobState, requireState, withJobState, withLock } from '../../with-state.js';
import { printEdits } from './edit.js';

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
      const exported = await exportState(store, job, call.flags.stream);
      const text = JSON.stringify(exported, null, call.flags.json ? 0 : 2);
      const { output = '-' } = call.flags;
      if (output === '-') process.stdout.write(`${text}\n`);
      else {
        const file = resolve(output);
        // An export holds rejected documents, so it is private.
        replacePrivateFile(file, `${text}\n`);
        call.terminal.result(
          { job, status: 'succeeded', file },
          () => `${job}: wrote the state of ${pluralize(exported.streams.length, 'stream')} to ${file}`,
        );
      }
    }),
  );
};

/** Just under the longest string that Node can hold. */
const MAX_BYTES = 500 * 1024 * 1024;

async function readExport(file: string): Promise<string> {
  requireLocalPath(file, 'The export');
  if (file === '-' && process.stdin.isTTY)
    throw SyncError.refused('No export was given.', 'Name its file after the job.');
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (file === '-'
      ? process.stdin
      : createReadStream(file)) as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > MAX_BYTES) throw new Error('it is larger than 500 MiB');
      chunks.push(chunk);
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw SyncError.refused(
      `Cannot read ${file}: ${code === 'ENOENT' ? 'there is no such file' : message}.`,
      'Give a file made by `sync state export`.',
    );
  }
  return decodeText(Buffer.concat(chunks), file === '-' ? 'The input' : file);
}

export const importCommand: Register = (parent) => {
  const command = parent
    .command('import')
    .description("replace a job's state with an export")
    .argument('<job>', JOB_HELP.orName)
    .argument('[file]', 'the export (default: standard input)')
    .addOption(ignoredYesFlag());

  addAction(command, 'streams', async (call) => {
    const { stream } = call.flags;
    const [, file = '-'] = call.args;
    const exported = parseExport(await readExport(file), file === '-' ? 'The input' : file);
    const streams = exported.streams.filter((each) => isChosen(each, stream));
    const unknown = unknownName(exported.streams, stream);
    if (unknown !== undefined || streams.length === 0)
      throw SyncError.refused(
        `The export has no stream${unknown === undefined ? 's' : ` named ${unknown}`}.`,
        'Check --stream.',
      );

    const apply = (state: JobState): Promise<void> =>
      withLock(state, async (stateManager) => {
        if (exported.job !== state.job)
          call.terminal.log(
            'warn',
            `The export is of job ${exported.job}, and becomes the state of ${state.job}.`,
          );
        const { edits, revisions } = await stateManager.importStreams({ ...exported, streams });
        printEdits(call, state, edits, revisions);
      });
    return withJobState(call, apply, { create: true });
  });
};
