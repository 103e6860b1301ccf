import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Sink, SinkContext } from '../../../src/plugin/index.js';
import { type Columns, columnsForBatch } from '../../common/text-rows/columns.js';
import { encodeRows } from '../../common/text-rows/encoder.js';
import { buildPreamble, encodeText } from '../../common/text-rows/lines.js';
import { fileError } from '../errors.js';
import { append } from './disk.js';
import {
  changedMidPlan,
  findDifference,
  hashEnding,
  type Entry,
  Journal,
  OPENING_BYTES,
  undoUnacknowledged,
} from './journal.js';
import { fileNameAt } from './paths.js';
import type { Options } from './options.js';
import { prepareFile } from './start.js';

export type Layout = {
  /** The path, with only the time still to be filled in. */
  pattern: string;
  columns: Columns;
  isIncremental: boolean;
};

export async function openSink(
  options: Options,
  directory: string,
  layout: Layout,
  context: SinkContext,
): Promise<Sink> {
  const { pattern, columns, isIncremental } = layout;
  const { run } = context;
  if (run.dryRun)
    return {
      write: (batch) => Promise.resolve(encodeRows(batch, columnsForBatch(columns, batch), options).result),
    };

  const name = fileNameAt(pattern, run.plannedAt, options);
  const path = resolve(directory, name);
  let journal: Journal;
  let entry: Entry;

  /**
   * Announces the write, does it, and then records it. After a crash at any point, `undoUnacknowledged` knows what to
   * cut off.
   */
  async function add(rows: string, list: Entry['columns']): Promise<void> {
    const before = entry;
    const text = (before.lead ?? buildPreamble(options, list)) + rows;
    const plain = encodeText(text, options);
    // Each write is a gzip member of its own, so the file stays valid when it is cut between two writes.
    const bytes = options.compression === 'gzip' ? await promisify(gzip)(plain) : plain;
    const length = before.length + bytes.length;

    const how = await findDifference(path, before);
    if (how) throw changedMidPlan(name, how);
    const opening = bytes.toString('base64', 0, OPENING_BYTES);
    await journal.announce({ plannedAt: before.plannedAt, name, start: before.length, end: length, opening });
    await append(path, bytes, before.length === 0);

    const ending = await hashEnding(path, length);
    entry = { ...before, length, ending, columns: list, lead: text === '' ? null : '', hasRows: rows !== '' };
    journal.record(entry, before);
  }

  try {
    journal = await Journal.load(context);
    await undoUnacknowledged(journal, directory);
    entry = await prepareFile({ options, name, path, columns }, journal, run);
    journal.record(entry, entry);
    // A full copy makes its file even if it has no rows. An idle incremental run makes none.
    if (!isIncremental && run.kind !== 'keys' && entry.length === 0) await add('', entry.columns);
  } catch (error) {
    throw fileError(error, 'write', name);
  }
  return {
    async write(batch) {
      const current = columnsForBatch({ ...columns, list: entry.columns }, batch);
      const { text, result } = encodeRows(batch, current, options);
      if (text === '') return result;
      await add(text, current.list).catch((error: unknown) => {
        throw fileError(error, 'write', name);
      });
      return result;
    },
  };
}
