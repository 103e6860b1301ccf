// The types and helpers that the translators of DataX's plugins share.
import { closestMatch } from '../../../plugin/helpers/text.js';
import type { Draft, Options } from '../draft.js';
import type { Entry } from '../entry.js';
import type { Times } from './times.js';

export interface JobFacts {
  times: Times;
  channels: () => number;
  /** Whether the job has several readers. */
  isShared: boolean;
  /** For a writer: whether one of its readers has several tables. */
  hasManyTables?: boolean;
  /** How many more tables the job's ranges, such as `t_[0-3]`, may expand to. */
  remaining: { tables: number };
}

/** A field that `select` takes from a document. DataX rows are ordered, and documents are not. */
export interface SelectedField {
  name: string;
  from: Draft;
  join?: Draft;
}

interface TranslatedReader {
  readers: Options[];
  /** The same sources with one reader for each table or query, in the file's order. Default: `readers`. */
  separateReaders?: Options[];
  /** The number of values in a row, if the file tells it. */
  width?: number;
  /** Set if a `select` step must make the row. */
  selectedFields?: SelectedField[];
}

export interface TranslatedWriter {
  /** One writer for all readers, or one for each reader. */
  writers: Options[];
  /** The list of columns and their names, if the file tells them. */
  columns?: { entry: Entry; names: string[] };
}

export type ReaderTranslator = (parameter: Entry, facts: JobFacts) => TranslatedReader;
export type WriterTranslator = (parameter: Entry, facts: JobFacts) => TranslatedWriter;

/** Gives a function that makes a unique name for each of a row's values. In DataX, names may be missing or repeated. */
export function fieldNamer(): (wanted?: string) => string {
  const taken = new Set<string>();
  return (wanted = `column${taken.size + 1}`) => {
    let name = wanted;
    for (let suffix = 2; taken.has(name.toLowerCase()); suffix++) name = `${wanted}_${suffix}`;
    taken.add(name.toLowerCase());
    return name;
  };
}

/** Says that a plugin is not known. The text continues a sentence that starts with the key. */
export function noSuchPlugin(name: string, known: string[]): string {
  // Their common ending would make all names seem close.
  const stem = (each: string): string => each.replace(/^dx_|(reader|writer)$/gi, '');
  const guess = known.find((each) => stem(each) === closestMatch(stem(name), known.map(stem)));
  return `names nothing that Tidemark has; ${guess ? `did you mean \`${guess}\`?` : `it has ${known.join(', ')}`}`;
}

/** The types of the values that files and generators make. */
const COLUMN_TYPES = {
  string: 'string',
  long: 'int64',
  double: 'double',
  bool: 'boolean',
  boolean: 'boolean',
  date: 'timestamp',
};

/** Translates the type of a file's or a generator's column. Only a date has a format, under `formatKey`. */
export function translateType(
  column: Entry,
  formatKey: string,
  moreTypes: Record<string, string> = {},
): Options {
  const type = column.at('type').choice({ ...COLUMN_TYPES, ...moreTypes });
  const format = column.at(formatKey).given;
  return { type, format: type === 'timestamp' ? format : undefined };
}
