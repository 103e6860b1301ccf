// The `file` writer. This file checks the destination before a run, and sink.ts writes to it.
import { access, constants } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import type {
  Destination,
  Finding,
  InspectRequest,
  Writer,
  WriterPlugin,
} from '../../../src/plugin/index.js';
import { chooseColumns, needsOf } from '../../common/text-rows/columns.js';
import { textDestination } from '../../common/text-rows/destination.js';
import { codeOf, fileError } from '../errors.js';
import { sizeOf } from './disk.js';
import { type Options, optionsSchema } from './options.js';
import { disown, nameAt, own, patternOf } from './paths.js';
import { type Layout, openSink } from './sink.js';
import { EXISTS_FIX } from './start.js';

/** Asks the nearest folder that exists, if the file does not. */
async function checkWritable(path: string): Promise<void> {
  try {
    await access(path, constants.W_OK);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' || dirname(path) === path) throw error;
    await checkWritable(dirname(path));
  }
}

async function inspect(
  options: Options,
  directory: string,
  pattern: string,
  request: InspectRequest,
): Promise<Destination> {
  const columns = await chooseColumns(options, request);
  const destination = textDestination(pattern, options, columns);
  const name = nameAt(pattern, Date.now(), options);
  const path = resolve(directory, name);
  const size = await checkWritable(path)
    .then(() => sizeOf(path))
    .catch((error: unknown) => {
      throw fileError(error, 'write', name);
    });
  // If the job has state, only a sink can tell whether the file is that of an unfinished run.
  const mayBeOwn = request.knows(destination.endpoint);
  const exists: Finding = {
    level: mayBeOwn ? 'warning' : 'fatal',
    rule: 'file-exists',
    message: `${name} exists, and \`mode: create\` lets no new run write to it.`,
    fix: EXISTS_FIX,
  };
  const layout: Layout = { pattern, columns, isIncremental: request.isIncremental };
  return {
    ...destination,
    stateful: true,
    // Under a name with a time, earlier runs have written other files, which the user may have kept.
    holdsOldRows: name !== pattern || (Boolean(size) && options.mode !== 'overwrite'),
    resendHazard: options.mode === 'append' && size ? 'the file would keep both lines' : null,
    findings:
      (request.thorough || !mayBeOwn) && options.mode === 'create' && size !== undefined ? [exists] : [],
    prepare: () => Promise.resolve({ layout, endpoint: destination.endpoint }),
  };
}

export const writer: WriterPlugin<Options> = {
  kind: 'writer',
  description: 'Writes CSV, TSV, plain text or JSON Lines files, with each row once also after a crash.',
  options: optionsSchema,
  isLocal: true,
  needs: needsOf,
  create(options, { directory }) {
    const instance: Writer = {
      connect: () => Promise.resolve(),
      async inspect(request) {
        const pattern = patternOf(options, request);
        own(resolve(directory, pattern), instance, request.label);
        return inspect(options, directory, pattern, request);
      },
      open: (layout, context) => openSink(options, directory, layout as Layout, context),
      close() {
        disown(instance);
        return Promise.resolve();
      },
    };
    return instance;
  },
};
