import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Batch, Sink, SinkContext, WriteResult } from '../../../src/plugin/index.js';
import { type Columns, findColumns } from '../../common/text-rows/columns.js';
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
import { prepareFile, type Target } from './start.js';

export type Layout = {
  /** The path, with only the time still to be filled in. */
  pattern: string;
  columns: Columns;
  isIncremental: boolean;
};

/** An empty list means that the sample had no fields. The first batch then decides the columns. */
const columnsOrFound = (list: Columns['list'], batch: Batch): Columns['list'] =>
  list?.length === 0 ? findColumns(batch) : list;

class FileSink implements Sink {
  constructor(
    private readonly target: Target,
    private readonly journal: Journal,
    private entry: Entry,
  ) {}

  async write(batch: Batch): Promise<WriteResult> {
    const { options, name, columns } = this.target;
    const list = columnsOrFound(this.entry.columns, batch);
    const { text, result } = encodeRows(batch, { ...columns, list }, options);
    if (text === '') return result;
    await this.add(text, list).catch((error: unknown) => {
      throw fileError(error, 'write', name);
    });
    return result;
  }

  /**
   * Announces the write, does it, and then records it. After a crash at any point, `undoUnacknowledged` knows what to
   * cut off.
   */
  async add(rows: string, columns: Entry['columns']): Promise<void> {
    const { target, journal, entry: before } = this;
    const { options, name, path } = target;
    const text = (before.lead ?? buildPreamble(options, columns)) + rows;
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
    this.entry = { ...before, length, ending, columns, lead: text === '' ? null : '', hasRows: rows !== '' };
    journal.record(this.entry, before);
  }
}

export async function openSink(
  options: Options,
  directory: string,
  layout: Layout,
  context: SinkContext,
): Promise<Sink> {
  const { pattern, columns, isIncremental } = layout;
  const { run } = context;
  if (run.dryRun) {
    return {
      write: (batch) =>
        Promise.resolve(
          encodeRows(batch, { ...columns, list: columnsOrFound(columns.list, batch) }, options).result,
        ),
    };
  }
  const name = fileNameAt(pattern, run.plannedAt, options);
  const target = { options, name, path: resolve(directory, name), columns };
  try {
    const journal = await Journal.load(context);
    await undoUnacknowledged(journal, directory);
    const entry = await prepareFile(target, journal, run);
    journal.record(entry, entry);
    const sink = new FileSink(target, journal, entry);
    // A full copy makes its file even if it has no rows. An idle incremental run makes none.
    if (!isIncremental && run.kind !== 'keys' && entry.length === 0) await sink.add('', entry.columns);
    return sink;
  } catch (error) {
    throw fileError(error, 'write', name);
  }
}
