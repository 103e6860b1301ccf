import { createReadStream } from 'node:fs';
import { SyncError } from '../../../plugin/errors.js';
import { decodeText } from '../../../plugin/helpers/decode.js';
import { requireLocalPath } from '../../../plugin/helpers/local-path.js';
import { isChosen, unknownName } from '../../../plugin/state/label.js';
import { parsePortable } from '../../../state/store/export.js';
import { addAction, ignoredYesFlag, type Register } from '../../command.js';
import { JOB_HELP } from '../../job-argument.js';
import { type JobState, withJobState, withLock } from '../../with-state.js';
import { printEdits } from './edit.js';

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
    const portable = parsePortable(await readExport(file), file === '-' ? 'The input' : file);
    const streams = portable.streams.filter((each) => isChosen(each, stream));
    const unknown = unknownName(portable.streams, stream);
    if (unknown !== undefined || streams.length === 0)
      throw SyncError.refused(
        `The export has no stream${unknown === undefined ? 's' : ` named ${unknown}`}.`,
        'Check --stream.',
      );

    const apply = (state: JobState): Promise<void> =>
      withLock(state, async (stateManager) => {
        if (portable.job !== state.job)
          call.terminal.log(
            'warn',
            `The export is of job ${portable.job}, and becomes the state of ${state.job}.`,
          );
        const { edits, revisions } = await stateManager.importStreams({
          ...portable,
          streams,
        });
        printEdits(call, state, edits, revisions);
      });
    return withJobState(call, apply, { create: true });
  });
};
