// What the translations of DataX's plugins take and give.
import { closestMatch } from '../../../plugin/helpers/text.js';
import type { Draft, Options } from '../draft.js';
import type { Entry } from '../entry.js';
import type { Times } from './times.js';

export interface Surroundings {
  times: Times;
  channels: () => number;
  /** Whether the job has several readers. */
  isShared: boolean;
  /** For a writer: whether one of its readers has several tables. */
  hasManyTables?: boolean;
  /** How many more tables the job's ranges may give. */
  room: { tables: number };
}

/** One of a row's values, in a document that has no order. */
export interface Picked {
  name: string;
  from: Draft;
  join?: Draft;
}

export interface Source {
  readers: Options[];
  /** The same as one reader for each table or query, in the file's order. Default: `readers`. */
  singly?: Options[];
  /** The values in a row, if the file tells. */
  width?: number;
  /** Set if a `select` step must make the row. */
  picks?: Picked[];
}

export interface Target {
  /** One for all readers, or one for each. */
  writers: Options[];
  /** The list of columns and their names, if the file tells them. */
  columns?: { entry: Entry; names: string[] };
}

export type ReaderDialect = (parameter: Entry, surroundings: Surroundings) => Source;
export type WriterDialect = (parameter: Entry, surroundings: Surroundings) => Target;

/** Makes a name for each of a row's values. DataX needs none, so they may be missing or alike. */
export function fieldNamer(): (wanted?: string) => string {
  const taken = new Set<string>();
  return (wanted = `column${taken.size + 1}`) => {
    let name = wanted;
    for (let suffix = 2; taken.has(name.toLowerCase()); suffix++) name = `${wanted}_${suffix}`;
    taken.add(name.toLowerCase());
    return name;
  };
}

/** Continues a sentence that starts with the key. */
export function noSuchPlugin(name: string, known: string[]): string {
  // Their common ending would make all names seem close.
  const stem = (each: string): string => each.replace(/^dx_|(reader|writer)$/gi, '');
  const guess = known.find((each) => stem(each) === closestMatch(stem(name), known.map(stem)));
  return `names nothing that Tidemark has; ${guess ? `did you mean \`${guess}\`?` : `it has ${known.join(', ')}`}`;
}

/** The types of the values that files and generators make. */
export const COLUMN_TYPES = {
  string: 'string',
  long: 'int64',
  double: 'double',
  bool: 'boolean',
  boolean: 'boolean',
  date: 'timestamp',
};
