import { resolve } from 'node:path';
import { z } from 'zod';
import {
  formatDuration,
  option,
  RowError,
  type Shape,
  type Step,
  SyncError,
  type TaskContext,
  type TransformPlugin,
} from '../../../src/plugin/index.js';
import { isPlain } from '../../common/bson/plain-names.js';
import { withTimeout } from '../../common/connection/timeout.js';
import { rawDocument } from '../bson/raw.js';
import { isDeletion, keyOnly, mapRaw } from '../rows.js';
import { loadScript, type Script } from './module.js';
import { badResult, checkFields, checkNewKey, outputShape } from './output.js';
import { DocumentConverter } from './values.js';

const options = z.strictObject({
  file: option.name.describe('A module whose default export takes a document, and gives one or null.'),
  options: z.record(z.string(), z.json()).default({}).describe('Given to the script as `context.options`.'),
});

type Options = z.output<typeof options>;

function noAnswer({ file }: Script, timeout: number): SyncError {
  const fix = 'Make sure that its promise always settles.';
  return new SyncError('transient', `${file} did not answer within ${formatDuration(timeout)}.`, { fix });
}

async function call(
  script: Script,
  input: unknown,
  context: object,
  timeout: number,
): Promise<object | null> {
  let result: unknown;
  try {
    result = script.default(input, context);
    if (result instanceof Promise)
      result = await withTimeout(timeout, result, () => noAnswer(script, timeout));
  } catch (thrown) {
    if (SyncError.from(thrown) === thrown) throw thrown;
    const { field } = Object(thrown) as { field?: unknown };
    const place = script.placeOf(thrown);
    const reason = `${place}: ${SyncError.from(thrown).message}`;
    throw new RowError(typeof field === 'string' ? field : null, reason, { kind: 'thrown', place });
  }
  if (result === null || isPlain(result)) return result;
  const what = result === undefined ? 'nothing' : Array.isArray(result) ? 'an array' : 'no plain object';
  throw badResult(script, null, `returned ${what}; return the document, or null to filter it`);
}

function buildStep(script: Script, input: Shape, task: TaskContext, given: Options, timeout: number): Step {
  const output = outputShape(script, input);
  const types = new Map(script.schema ? output.schema?.map(({ name, type }) => [name, type]) : []);
  const common = {
    run: task.run,
    shared: task.shared,
    options: given.options,
    get state(): TaskContext['state'] {
      if (script.stateful) return task.state;
      const message = `${script.file} uses \`state\`, but does not say that it is stateful.`;
      throw new SyncError('permanent', message, { fix: 'Add `export const stateful = true` to it.' });
    },
  };

  return (batch, rows) => {
    const keys = new Set<string>();
    return mapRaw(batch, async (document, row) => {
      const isDeleted = isDeletion(batch, row);
      // Only a deletion's key is passed on, because the script may be what hides the other fields.
      if (isDeleted && !script.key?.length) return keyOnly(document, output.key);
      const isRepeat = script.stateful === true && rows.isRepeat(row);
      const context = Object.assign(Object.create(common) as object, { isRepeat, isDeleted });
      const converter = new DocumentConverter(document);
      const result = await call(script, converter.plain(), context, timeout);
      if (result === null && isDeleted)
        throw badResult(script, null, 'returned null for a deletion; return its new key');
      if (result === null) return null;
      const entries = converter.restore(result, types);
      checkFields(script, output, document, entries);
      checkNewKey(script, entries, keys);
      return rawDocument(entries);
    });
  };
}

export const script: TransformPlugin<Options> = {
  kind: 'transform',
  description: 'Runs your own JavaScript function on each document.',
  options,
  possibleFilterOptions: ['options'],
  files: ({ file }) => [file],
  async create(given, { directory, timeout }) {
    const loaded = await loadScript(given.file, resolve(directory, given.file));
    return {
      stateful: loaded.stateful,
      version: loaded.hash,
      describe: (input) => outputShape(loaded, input),
      open: (input, task) => buildStep(loaded, input, task, given, timeout),
    };
  },
};
