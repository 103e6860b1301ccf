// The `file` writer. This file checks the destination before a run, and sink.ts writes to it.
import { access, constants } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import type { Destination, Finding, InspectRequest, WriterPlugin } from '../../../src/plugin/index.js';
import { chooseColumns, needsOf } from '../../common/text-rows/columns.js';
import { textDestination } from '../../common/text-rows/destination.js';
import { errorCode, fileError } from '../errors.js';
import { readSize } from './disk.js';
import { type Options, optionsSchema } from './options.js';
import { releasePaths, fileNameAt, claimPath, buildPattern } from './paths.js';
import { type Layout, openSink } from './sink.js';
import { EXISTS_FIX } from './start.js';

/** Checks that the file can be written. If it does not exist yet, checks the nearest folder that does. */
async function checkWritable(path: string): Promise<void> {
  try {
    await access(path, constants.W_OK);
  } catch (error) {
    if (errorCode(error) !== 'ENOENT' || dirname(path) === path) throw error;
    await checkWritable(dirname(path));
  }
}

async function inspect(
  options: Options,
  directory: string,
  owner: object,
  request: InspectRequest,
): Promise<Destination> {
  const pattern = buildPattern(options, request);
  claimPath(resolve(directory, pattern), owner, request.label);
  const columns = await chooseColumns(options, request);
  const destination = textDestination(pattern, options, columns);
  const name = fileNameAt(pattern, Date.now(), options);
  const path = resolve(directory, name);
  const size = await checkWritable(path)
    .then(() => readSize(path))
    .catch((error: unknown) => {
      throw fileError(error, 'write', name);
    });
  // If the job has state, the file may belong to an unfinished run. Only the sink can tell, from its journal.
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
    // If the name has a time in it, earlier runs have written other files, which the user may have kept.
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
    /** Identifies this writer in its claims on paths. */
    const owner = {};
    return {
      connect: () => Promise.resolve(),
      inspect: (request) => inspect(options, directory, owner, request),
      open: (layout, context) => openSink(options, directory, layout as Layout, context),
      close() {
        releasePaths(owner);
        return Promise.resolve();
      },
    };
  },
};
