// The `file` reader. All files of `path` are one stream, with one task for each file.
import { Readable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import {
  Batch,
  type Field,
  type Finding,
  formatList,
  jsonHash,
  type PluginContext,
  type Reader,
  type ReaderPlugin,
  type ReadRequest,
  type Slice,
  type StreamInfo,
  SyncError,
  valuesAt,
  type ValueType,
  valueType,
} from '../../../src/plugin/index.js';

import { LOCAL_ADDRESS } from '../../common/connection/local-address.js';
import { fieldOf } from '../../common/convert/from-text/column-options.js';
import { formatByName } from '../../common/text-rows/dialect.js';

import { fileError } from '../errors.js';
import { buildBatches, findRepeatedKey } from './batches.js';
import { readHeader } from './csv/header.js';
import { csvTable } from './csv/table.js';
import { jsonlTable } from './jsonl/table.js';
import { readFirstLines } from './lines.js';
import { listFiles, streamNameFromPath, type ListedFile, statFile } from './listing.js';
import { type Options, optionsSchema } from './options.js';
import type { Table } from './table.js';

/** The file that a task reads. This is saved in state. It has no absolute path, so that the job's folder can move. */
type Range = Omit<ListedFile, 'path'>;

const SAMPLE_FILES = 10;
const SAMPLE_ROWS = 2000;
/** A guess, used only to estimate progress. */
const BYTES_PER_ROW = 100;

const toRange = ({ name, size, modified }: ListedFile): Range => ({ name, size, modified });

/** Gives the first file's schema. Refuses files whose columns differ in more than their order. */
function commonSchema(files: readonly ListedFile[], tables: readonly Table[]): Field[] | undefined {
  const [first, ...others] = tables.flatMap(({ schema, isEmpty }, index) => {
    const names = schema?.map(({ name }) => name) ?? ['any fields'];
    return isEmpty ? [] : [{ file: files[index]!.name, schema, names }];
  });
  if (!first) return tables[0]?.schema;
  const odd = others.find(({ names }) => !isDeepStrictEqual(names.toSorted(), first.names.toSorted()));
  if (!odd) return first.schema;
  throw SyncError.refused(
    `The files differ in their columns: ${first.file} has ${formatList(first.names)}, and ${odd.file} has ${formatList(odd.names)}.`,
    'List the `columns` that all of them have, or narrow `path`.',
  );
}

function emptyFilesWarning(files: readonly ListedFile[]): Finding {
  const names = files.map(({ name }) => name);
  return {
    level: 'warning',
    rule: 'file-empty',
    message: `There is nothing in ${formatList(names, 3)}.`,
    fix: 'If rows were expected, check what writes it.',
  };
}

class FileReader implements Reader {
  /**
   * The files that `describe` found. `split` must plan the same files, because the source's `instance` is a hash of
   * them.
   */
  private described: ListedFile[] | undefined;

  constructor(
    private readonly options: Options,
    private readonly context: PluginContext,
  ) {}

  streams(): Promise<string[]> {
    const { name, path } = this.options;
    return Promise.resolve([name ?? streamNameFromPath(path[0]!) ?? this.context.job]);
  }

  async describe(stream: string): Promise<StreamInfo> {
    const { path, ...reading } = this.options;
    const files = (this.described = await listFiles(path, this.context.directory));
    const tables: Table[] = [];
    for (const file of files) tables.push(await this.open(file));
    return {
      name: stream,
      source: { address: LOCAL_ADDRESS, name: path.join(', '), instance: jsonHash(files.map(toRange)) },
      filter: null,
      instanceFollowsContent: true,
      projection: jsonHash(reading),
      hides: reading.columns && { keeps: reading.columns.map(({ name }) => name) },
      key: reading.key,
      schema: commonSchema(files, tables),
      findings: tables.every(({ isEmpty }) => isEmpty)
        ? [emptyFilesWarning(files)]
        : tables.flatMap(({ findings }) => findings ?? []).slice(0, 1),
    };
  }

  async split(): Promise<Slice[]> {
    const files = await this.files();
    return files.map((file) => ({ range: toRange(file), estimate: Math.ceil(file.size / BYTES_PER_ROW) }));
  }

  async *read(_stream: string, { range, position, needs, batchLimit }: ReadRequest): AsyncGenerator<Batch> {
    const planned = range as Range;
    try {
      const table = await this.open(await this.unchanged(planned), needs);
      const rows = table.rows((position as number | undefined) ?? 0);
      for await (const batch of buildBatches(planned.name, rows, this.options.key, batchLimit)) {
        // A file that is still being written may end in half a line, so check before each batch.
        await this.unchanged(planned);
        yield batch;
      }
      await this.unchanged(planned);
    } catch (error) {
      throw fileError(error, 'read', planned.name);
    }
  }

  /** Takes the first rows of several files, spread over the whole list. */
  async sample(stream: string): Promise<Batch> {
    const all = await this.files();
    const stride = Math.ceil(all.length / SAMPLE_FILES);
    const files = all.filter((_, index) => index % stride === 0 || index === all.length - 1);
    const batchLimit = { records: Math.ceil(SAMPLE_ROWS / files.length) };
    const documents: Buffer[] = [];
    for (const file of files) {
      for await (const batch of this.read(stream, { range: toRange(file), batchLimit })) {
        for (let row = 0; row < batch.length; row++) documents.push(batch.document(row));
        break;
      }
    }
    return Batch.from(documents);
  }

  repeatedKey(stream: string): Promise<string | undefined> {
    return findRepeatedKey(this.readAll(stream), this.options.key);
  }

  async fieldTypes(stream: string, field: string, among?: readonly ValueType[]): Promise<ValueType[]> {
    if (!among) return typesIn(await this.sample(stream), field);
    for await (const batch of this.readAll(stream)) {
      const types = typesIn(batch, field);
      if (types.some((type) => among.includes(type))) return types;
    }
    return [];
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  private async *readAll(stream: string): AsyncGenerator<Batch> {
    for (const file of await this.files()) yield* this.read(stream, { range: toRange(file) });
  }

  private async files(): Promise<ListedFile[]> {
    return this.described ?? listFiles(this.options.path, this.context.directory);
  }

  /**
   * Reads the start of a file, and refuses it if it does not fit the options. The fields in `needs` are read even if
   * `columns` leaves them out.
   */
  private async open(file: ListedFile, needs: string[] = []): Promise<Table> {
    const { options } = this;
    const format = options.format ?? formatByName(file.name);
    const needed = [...options.key, ...needs];
    try {
      const lines = await readFirstLines(file, options);
      if (format === 'jsonl') return jsonlTable(file, options, needed, lines[0]);
      const header = await readHeader(file, options, lines, format === 'tsv' ? '\t' : ',');
      if (header) return csvTable(file, options, needed, header);
    } catch (error) {
      throw fileError(error, 'read', file.name);
    }
    const schema = options.columns?.map((column) => fieldOf(column, 'string'));
    return { schema, isEmpty: true, rows: () => Readable.from([]) };
  }

  private async unchanged({ name, size, modified }: Range): Promise<ListedFile> {
    const file = await statFile(name, this.context.directory);
    if (file.size === size && file.modified === modified) return file;
    throw new SyncError('permanent', `${name} has changed since the run was planned.`, {
      fix: 'Run again when the file is complete. The copy then starts from the beginning.',
    });
  }
}

function typesIn(batch: Batch, field: string): ValueType[] {
  const values = [...batch.rows()].flatMap((row) => valuesAt(row, field));
  return [...new Set(values.flatMap((value) => valueType(value) ?? []))];
}

export const reader: ReaderPlugin<Options> = {
  kind: 'reader',
  description: 'Reads CSV, TSV and JSON Lines files, plain or in gzip.',
  options: optionsSchema,
  isLocal: true,
  risks: ['file-header'],
  create: (options, context) => new FileReader(options, context),
};
