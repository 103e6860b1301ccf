import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { InspectRequest, StreamInfo } from '../../src/plugin/index.js';
import type { FieldPath } from './census.js';
import { parseType, typeProblem } from './column-type.js';
import type { TableNote } from './notes.js';
import type { ColumnOptions, Options } from './options.js';
import type { TableName } from './sql.js';
import type { Column, Table } from './table.js';

const shortHash = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 12);

export function tableFor(template: string, database: string, stream: string): TableName {
  return { database, name: template.replaceAll('{stream}', () => stream) };
}

/** One stream and the table that it is meant for, before looking at the server. */
export class Target {
  readonly table: TableName;
  readonly view: TableName | undefined;
  readonly stream: StreamInfo;
  /** The columns that the job spells out. */
  readonly declared: Map<string, ColumnOptions>;
  /** Whether the job itself sends other streams to this table. */
  readonly isShared: boolean;

  constructor(
    readonly options: Options,
    readonly job: string,
    database: string,
    { stream, manyStreams }: Pick<InspectRequest, 'stream' | 'manyStreams'>,
  ) {
    const named = (template: string): TableName => tableFor(template, database, stream.name);
    this.stream = stream;
    this.table = named(options.table);
    this.view =
      options.view === false
        ? undefined
        : named(options.view === true ? `${options.table}_current` : options.view);
    this.declared = options.columns ?? options.overrides ?? new Map<string, ColumnOptions>();
    this.isShared = options.source !== undefined || (manyStreams && !options.table.includes('{stream}'));
  }

  get note(): TableNote {
    const owner = this.isShared
      ? undefined
      : { stream: this.stream.name, source: this.sourceId, filter: this.filterId };
    return { job: this.job, inferred: !this.options.columns, owner };
  }

  /** A renamed job that reads the same documents still owns its table. A match by name alone must also pass `namesake`. */
  owns({ note }: Table): boolean {
    if (!note?.owner || this.options.source !== undefined) return false;
    const { stream, source, filter } = note.owner;
    return (
      (source === this.sourceId && filter === this.filterId) ||
      (note.job === this.job && (stream === this.stream.name || source === this.sourceId))
    );
  }

  /** The value of `_source` in this stream's rows. */
  sourceLabel(table: Table): string {
    return this.owns(table) ? '' : (this.options.source ?? `${this.job}/${this.stream.name}`);
  }

  /** Whether the job gives the column its type. One that was inferred stays so until the table has that type too. */
  isTyped({ name, type, note }: Column): boolean {
    const declared = this.declared.get(name)?.type;
    if (!declared || !note?.shape) return declared !== undefined;
    return !typeProblem(type) && isDeepStrictEqual(parseType(declared), parseType(type));
  }

  /** Where a column's value may be. Without `from`, a dotted name is a field of that very name, or else a path. */
  pathsOf({ name, note }: Pick<Column, 'name' | 'note'>): FieldPath[] {
    const declared = this.declared.get(name);
    if (note && !declared?.from) return [note.from ?? [name]];
    if (declared?.from) return [Array.isArray(declared.from) ? declared.from : declared.from.split('.')];
    return name.includes('.') ? [[name], name.split('.')] : [[name]];
  }

  /** The key field that a column holds, if it holds one. */
  keyFieldOf(column: Pick<Column, 'name' | 'note'>): string | undefined {
    const [path] = this.pathsOf(column);
    return path?.length === 1 ? this.stream.key.find((field) => field === path[0]) : undefined;
  }

  /** For each key field, the column that identifies rows by it: one in the sorting key, else the one of its name. */
  keyColumns(columns: readonly Column[]): Column[] {
    return this.stream.key.flatMap((field) => {
      const holders = columns.filter((column) => this.keyFieldOf(column) === field);
      const own =
        holders.findLast((column) => column.inSortingKey) ?? holders.find((column) => column.name === field);
      return own ?? holders.find((column) => !/Date/.test(column.type)) ?? [];
    });
  }

  /** A hash of where the stream comes from. */
  get sourceId(): string {
    const { address, name } = this.stream.source;
    return shortHash(`${address}/${name}`);
  }

  private get filterId(): string | undefined {
    return this.stream.filter === null ? undefined : shortHash(this.stream.filter);
  }
}
