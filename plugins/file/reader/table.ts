import type { Document } from 'bson';
import type { Field, Finding } from '../../../src/plugin/index.js';

/** One row of a file, not yet converted. */
export interface Row {
  /** The numbers of its first and last lines. */
  line: number;
  lastLine: number;
  text: string;
  /** Throws if the row cannot be read: a `RowError`, where one field is at fault. */
  document(): Document;
}

/** One file in its format, after a look at its first lines. */
export interface Table {
  /** Absent if the file does not tell. */
  schema?: Field[];
  /** Set if it has not even a header. */
  isEmpty?: boolean;
  findings: Finding[];
  /** The rows after that line, which must be 0 or a row's last, in small groups. */
  rows(after: number): AsyncIterable<Row[]>;
}
