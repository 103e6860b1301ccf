import { isDeepStrictEqual } from 'node:util';
import { type Field, type InspectRequest, shortHash, type StreamInfo } from '../../../src/plugin/index.js';
import { fillStreamName, hasSiblings, sourceLabel } from '../../common/write/shared-tables.js';
import { parseType, typeProblem } from '../sql/types.js';
import { type Declared, declaredColumns } from './declared.js';
import type { FieldPath, Nesting } from './layout.js';
import { OWN_COLUMNS, SOURCE, SOURCE_KEY } from './column-names.js';
import { readWritersNote, type TableNote } from '../sql/comments.js';
import type { Options } from './options.js';
import type { TableName } from '../sql/quote.js';
import { type Column, columnNamed, deduplicates, type Table } from '../sql/catalog.js';

const ID_DIGITS = 12;

const pathFrom = (from: string | FieldPath): FieldPath => (Array.isArray(from) ? from : from.split('.'));

export function tableFor(template: string, database: string, stream: string): TableName {
  return { database, name: fillStreamName(template, stream) };
}

/** The label of the one stream that a table was created for, with the names that it had then. */
export function firstLabel({ metadata: note }: Table): string {
  return note?.owner ? `${note.job}/${note.owner.stream}` : '';
}

/** A hash of the source of each label that the table has recorded, but for that of the stream which created it. */
export function recordedSources(table: Table): Record<string, string> {
  return table.metadata
    ? (columnNamed(table, SOURCE)?.metadata?.sources ?? {})
    : readWritersNote(table).sources;
}

type Request = Pick<
  InspectRequest,
  | 'stream'
  | 'label'
  | 'manyStreams'
  | 'manyReaders'
  | 'isIncremental'
  | 'cursor'
  | 'accept'
  | 'carriesDeletes'
>;

/** One stream and the table that it is meant for. */
export class Target {
  readonly view: TableName | undefined;
  readonly stream: StreamInfo;
  /** The columns that the job spells out. */
  readonly declared: Declared;
  /** Whether it takes those alone, and the key. */
  readonly isListed: boolean;
  /** Whether the job itself sends other streams to this table. */
  readonly hasSiblings: boolean;
  /** Whether it does, or says that other jobs do. */
  readonly isShared: boolean;

  constructor(
    readonly options: Options,
    readonly job: string,
    readonly table: TableName,
    readonly request: Request,
    private readonly found: Table | undefined,
  ) {
    const { stream } = request;
    const view = options.view === true ? `${options.table}_current` : options.view;
    this.stream = stream;
    this.view = view === false ? undefined : tableFor(view, table.database, stream.name);
    this.declared = declaredColumns(options, stream, table, found);
    this.isListed = options.columns !== undefined || options.byPosition;
    this.hasSiblings = hasSiblings(options.table, request);
    this.isShared = this.hasSiblings || options.source !== undefined;
  }

  get note(): TableNote {
    const owner = this.isShared
      ? undefined
      : { stream: this.request.label, source: this.sourceId, filter: this.filterId };
    return { job: this.job, inferred: !this.isListed, owner, ...(this.options.ttl && { hasTtl: true }) };
  }

  /** Whether the user vouches that the streams which share their table have no key in common. */
  get hasDistinctKeys(): boolean {
    return this.options.distinctKeys ?? this.options.byPosition;
  }

  /** Whether some fields get their columns by their values, since no schema gives their types. */
  get infers(): boolean {
    return !this.isListed && (this.stream.schema?.some(({ type }) => type === 'any') ?? true);
  }

  /** The top-level fields that documents hold for the engine's sake, outside the schema. */
  get extras(): string[] {
    const { schema, key } = this.stream;
    const fields = [...key, ...(this.request.cursor?.split('.', 1) ?? [])];
    return schema ? fields.filter((field) => !schema.some(({ name }) => name === field)) : [];
  }

  /** The BSON types of a key of one field, where the reader can tell. */
  get keyTypes(): string[] {
    const { key, keyTypes = [] } = this.stream;
    return key.length === 1 ? keyTypes : [];
  }

  /** A renamed job that reads the same documents still owns its table. A match by name alone must also pass `namesake`. */
  owns({ metadata: note }: Table): boolean {
    if (!note?.owner || this.options.source !== undefined) return false;
    const { stream, source, filter } = note.owner;
    const hasLabel = stream === this.request.label;
    // Two readers may have one source, so only the label tells them apart.
    if (this.request.manyReaders && !hasLabel) return false;
    return (
      (source === this.sourceId && filter === this.filterId) ||
      (note.job === this.job && (hasLabel || source === this.sourceId))
    );
  }

  /** The value of `_source` in this stream's rows. */
  sourceLabel(table: Table): string {
    if (this.owns(table)) return this.ownerLabel(table);
    const labelWith = (manyStreams: boolean): string =>
      sourceLabel(this.job, this.options.source, this.options.table, { ...this.request, manyStreams });
    // A `source` is spelt in two ways, by whether the reader has other streams. A stream keeps the one that it has.
    const { manyStreams } = this.request;
    const [usual, other] = [labelWith(manyStreams), labelWith(!manyStreams)];
    const sources = recordedSources(table);
    if (usual === other || sources[usual] !== undefined) return usual;
    const stream =
      columnNamed(table, SOURCE)?.metadata?.streams?.[other] ?? readWritersNote(table).rows[other]?.stream;
    return sources[other] === this.sourceId || stream === this.record.stream ? other : usual;
  }

  /** Like `sourceLabel`, but always empty for the stream that created the table, and where rows have no label. */
  rowLabel(table: Table): string {
    return this.owns(table) || !columnNamed(table, SOURCE) ? '' : this.sourceLabel(table);
  }

  /** What a table records of the stream behind a label. */
  get record(): { stream: string; source: string; filter: string | undefined } {
    return { stream: `${this.job}/${this.request.label}`, source: this.sourceId, filter: this.filterId };
  }

  /** That of the stream which created the table. It is empty where `_source` itself was added to the sorting key. */
  ownerLabel(table: Table): string {
    return columnNamed(table, SOURCE_KEY) ? firstLabel(table) : '';
  }

  /** The value of `_source_key` in this stream's rows. */
  sourceKey(table: Table): string {
    const label = this.sourceLabel(table);
    return label === this.ownerLabel(table) ? '' : label;
  }

  /** The schema's field that a column holds whole, if the schema gives its type. */
  typedFieldOf(column: Pick<Column, 'name' | 'metadata'>): Field | undefined {
    const [path] = this.pathsOf(column);
    return this.stream.schema?.find(({ name, type }) => type !== 'any' && isDeepStrictEqual(path, [name]));
  }

  /** Whether the job gives the column its type. One that was inferred stays so until the table has that type too. */
  isTyped({ name, type, metadata: note }: Column): boolean {
    const declared = this.declared.get(name)?.type;
    if (!declared || !note?.shape) return declared !== undefined;
    return !typeProblem(type) && isDeepStrictEqual(parseType(declared), parseType(type));
  }

  /** Where a column's value may be. Without `from`, a dotted name is a field of that very name, or else a path. */
  pathsOf({ name, metadata: note }: Pick<Column, 'name' | 'metadata'>): FieldPath[] {
    const declared = this.declared.get(name);
    if (note && !declared?.from) return [note.from ?? [name]];
    if (declared?.from) return [pathFrom(declared.from)];
    const renamed = this.renamedNesting(name);
    if (renamed) return [[...renamed.parent, ...renamed.inner]];
    return name.includes('.') ? [[name], name.split('.')] : [[name]];
  }

  /** An Array column with a path, such as `lines.sku`, can take that field from each document in an array. */
  nestingOf(column: Column): Nesting | undefined {
    const [parent, ...inner] = this.pathsOf(column).at(-1)!;
    if (inner.length === 0 || typeProblem(column.type) || parseType(column.type).kind !== 'array')
      return undefined;
    return this.renamedNesting(column.name) ?? { parent: [parent!], inner };
  }

  /** For a part of a Nested column whose declaration has a `from`. */
  private renamedNesting(name: string): Nesting | undefined {
    const [outer, ...inner] = name.split('.');
    const { from, type = 'Nested' } = this.declared.get(outer!) ?? {};
    const isPart = inner.length > 0 && !this.declared.has(name) && /^\s*Nested\b/.test(type);
    return from && isPart ? { parent: pathFrom(from), inner } : undefined;
  }

  /** The key field that a column holds, if it holds one. */
  keyFieldOf(column: Pick<Column, 'name' | 'metadata'>): string | undefined {
    // By position, a name in the user's table says nothing, unless rows would collapse without that column.
    const { found, options, declared } = this;
    if (options.byPosition && !declared.has(column.name) && found && !found.metadata && !deduplicates(found))
      return undefined;
    const [path] = this.pathsOf(column);
    return path?.length === 1 ? this.stream.key.find((field) => field === path[0]) : undefined;
  }

  /** For each key field, the column that identifies rows by it: one in the sorting key, else the one of its name. */
  keyColumns(columns: readonly Column[]): Column[] {
    return this.stream.key.flatMap((field) => {
      const holders = columns.filter(
        (column) => !OWN_COLUMNS.includes(column.name) && this.keyFieldOf(column) === field,
      );
      const own =
        holders.findLast((column) => column.inSortingKey) ?? holders.find((column) => column.name === field);
      return own ?? holders.find((column) => !/Date/.test(column.type) || this.typedFieldOf(column)) ?? [];
    });
  }

  /** A hash of where the stream comes from. */
  get sourceId(): string {
    const { address, name } = this.stream.source;
    return shortHash(`${address}/${name}`, ID_DIGITS);
  }

  get filterId(): string | undefined {
    return this.stream.filter === null ? undefined : shortHash(this.stream.filter, ID_DIGITS);
  }
}
