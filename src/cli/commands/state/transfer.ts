// `sync state export` and `import`.
import { createReadStream } from 'node:fs';
import { resolve } from 'node:path';
import { readLimited } from '../../../job/file/read.js';
import { SyncError } from '../../../plugin/errors.js';
import { decodeText } from '../../../plugin/helpers/decode.js';
import { requireLocalPath } from '../../../plugin/helpers/local-path.js';
import { pluralize } from '../../../plugin/helpers/text.js';
import { isChosen, unknownName } from '../../../plugin/state/label.js';
import { exportState, parseExport } from '../../../state/store/export.js';
import { addAction, addStateAction, ignoredYesFlag, type Register } from '../../command.js';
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

  addStateAction<{ output?: string }>(command, 'streams', async ({ flags, terminal }, { job, store }) => {
    await requireState({ job, store });
    const exported = await exportState(store, job, flags.stream);
    const text = `${JSON.stringify(exported, null, flags.json ? 0 : 2)}\n`;
    if (flags.output === undefined || flags.output === '-') process.stdout.write(text);
    else {
      const file = resolve(flags.output);
      // An export holds rejected documents, so it is private.
      replacePrivateFile(file, text);
      const streams = pluralize(exported.streams.length, 'stream');
      terminal.success(job, { file }, `${job}: wrote the state of ${streams} to ${file}`);
    }
  });
};

/** Just under the longest string that Node can hold. */
const MAX_BYTES = 500 * 1024 * 1024;

async function readExport(file: string): Promise<Buffer> {
  requireLocalPath(file, 'The export');
  if (file === '-' && process.stdin.isTTY)
    throw SyncError.refused('No export was given.', 'Name its file after the job.');
  try {
    const bytes = await readLimited(file === '-' ? process.stdin : createReadStream(file), MAX_BYTES);
    if (bytes.length > MAX_BYTES) throw new Error('it is larger than 500 MiB');
    return bytes;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw SyncError.refused(
      `Cannot read ${file}: ${code === 'ENOENT' ? 'there is no such file' : message}.`,
      'Give a file made by `sync state export`.',
    );
  }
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
    const name = file === '-' ? 'The input' : file;
    const exported = parseExport(decodeText(await readExport(file), name), name);
    const streams = exported.streams.filter((each) => isChosen(each, stream));
    const unknown = unknownName(exported.streams, stream);
    if (unknown !== undefined || streams.length === 0)
      throw SyncError.refused(
        `The export has no stream${unknown === undefined ? 's' : ` named ${unknown}`}.`,
        'Check --stream.',
      );

    const apply = (state: JobState): Promise<void> =>
      withLock(state, async (stateManager) => {
        const warning = `The export is of job ${exported.job}, and becomes the state of ${state.job}.`;
        if (exported.job !== state.job) call.terminal.log('warn', warning);
        const { edits, revisions } = await stateManager.importStreams({ ...exported, streams });
        printEdits(call, state, edits, revisions);
      });
    return withJobState(call, apply, { create: true });
  });
};
