// `sync state export` and `import`.
import { createReadStream } from 'node:fs';
import { resolve } from 'node:path';
import { unlessStopped } from '../../../engine/runtime/abort.js';
import { SyncError } from '../../../plugin/errors.js';
import { requireLocalPath } from '../../../plugin/helpers/local-path.js';
import { pluralize } from '../../../plugin/helpers/text.js';
import { isChosen, unknownName } from '../../../plugin/state/label.js';
import { type ParsedExport, readExport } from '../../../state/export/read.js';
import { writeExport } from '../../../state/export/write.js';
import type { Call } from '../../call.js';
import { addAction, addViewAction, ignoredYesFlag, type Register } from '../../command.js';
import { type EditableState, type LocalFlag, localFlag, withEditableState } from '../../state-access.js';
import { JOB_HELP } from '../../job-argument.js';
import { replacePrivateFile } from '../../output/files.js';
import { requireState } from '../../with-state.js';
import { printEdits } from './edit.js';

/** Resolves when standard output has taken the text, so a slow reader slows the export down. */
function print(text: string): Promise<void> {
  return new Promise((printed, failed) => {
    process.stdout.write(text, (error) => {
      if (!error) printed();
      else {
        const message = `Cannot write the export: ${error.message}.`;
        failed(new SyncError('permanent', message, { fix: 'Name a file with --output.', cause: error }));
      }
    });
  });
}

/** A reader that closes the pipe, as `head` does, has all that it wants. */
function ignoreClosedPipe(error: unknown): void {
  const { cause } = error as { cause?: NodeJS.ErrnoException };
  if (cause?.code !== 'EPIPE' && cause?.code !== 'ECONNRESET') throw error;
}

export const exportCommand: Register = (parent) => {
  const command = parent
    .command('export')
    .description('print watermarks, unfinished work and rejects as portable JSON')
    .argument('<job>', JOB_HELP.orName)
    .option('-o, --output <file>', 'write it to this file');

  addViewAction<{ output?: string }>(command, async ({ flags, terminal, stop }, { job, store }) => {
    await requireState({ job, store });
    const request = { job, stream: flags.stream, indent: flags.json ? 0 : 2, stop };
    if (flags.output === undefined || flags.output === '-') {
      await writeExport(store, request, (text) => unlessStopped(print(text), stop)).catch(ignoreClosedPipe);
    } else {
      const file = resolve(flags.output);
      // An export holds rejected documents, so it is private.
      const count = await replacePrivateFile(file, (write) => writeExport(store, request, write));
      const streams = pluralize(count, 'stream');
      terminal.success(job, { file }, `${job}: wrote the state of ${streams} to ${file}`);
    }
  });
};

async function* readBytes(file: string, stop: AbortSignal): AsyncGenerator<Buffer> {
  requireLocalPath(file, 'The export');
  if (file === '-' && process.stdin.isTTY)
    throw SyncError.refused('No export was given.', 'Name its file after the job.');
  const input = file === '-' ? process.stdin : createReadStream(file);
  const chunks: AsyncIterator<Buffer> = input[Symbol.asyncIterator]();
  try {
    for (;;) {
      const next = await unlessStopped(chunks.next(), stop);
      if (next.done) return;
      yield next.value;
    }
  } catch (error) {
    stop.throwIfAborted();
    const { code, message } = error as NodeJS.ErrnoException;
    throw SyncError.refused(
      `Cannot read ${file}: ${code === 'ENOENT' ? 'there is no such file' : message}.`,
      'Give a file made by `sync state export`.',
    );
  } finally {
    input.destroy();
  }
}

function applyExport(call: Call<LocalFlag>, exported: ParsedExport): Promise<void> {
  const { stream } = call.flags;
  const streams = exported.streams.filter((each) => isChosen(each, stream));
  const unknown = unknownName(exported.streams, stream);
  if (unknown !== undefined || streams.length === 0)
    throw SyncError.refused(
      `The export has no stream${unknown === undefined ? 's' : ` named ${unknown}`}.`,
      'Check --stream.',
    );

  const apply = async (state: EditableState): Promise<void> => {
    const { edits, revisions } = await state.edit((stateManager) => {
      const warning = `The export is of job ${exported.job}, and becomes the state of ${state.job}.`;
      if (exported.job !== state.job) call.terminal.log('warn', warning);
      return stateManager.importStreams({ ...exported, streams });
    });
    printEdits(call, state, edits, revisions);
  };
  return withEditableState(call, apply, { isImport: true });
}

export const importCommand: Register = (parent) => {
  const command = parent
    .command('import')
    .description("replace a job's state with an export")
    .argument('<job>', JOB_HELP.orName)
    .argument('[file]', 'the export (default: standard input)')
    .addOption(ignoredYesFlag())
    .addOption(localFlag());

  addAction<LocalFlag>(command, 'streams', async (call) => {
    const { stop } = call;
    const [, file = '-'] = call.args;
    const name = file === '-' ? 'The input' : file;
    // All of it is read and checked before the state file is opened, so a slow pipe holds no lock.
    const exported = await readExport({ name, bytes: readBytes(file, stop), stop });
    try {
      await applyExport(call, exported);
    } finally {
      exported.close();
    }
  });
};
