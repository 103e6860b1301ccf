// How documents become one table's rows. Plain data: the coordinator makes it, and each task compiles it.
import type { FieldType } from '../../../src/plugin/index.js';
import type { LossAction } from '../../common/convert/loss.js';
import type { TimeOptions } from '../../common/time/times.js';
import type { InferredType } from '../sql/inferred-types.js';

export type FieldPath = string[];

export interface InferenceOptions {
  /** Sub-documents down to this depth count as their fields. */
  flatten: number;
  subdocuments: 'text' | 'json';
}

export interface Conversion {
  onLoss: LossAction[];
  /** The zone of text that names none, and of a Date's midnight. */
  timezone?: string;
  /** The unit of a number that goes into a time. */
  unit?: 's' | 'ms' | 'us' | 'ns';
}

export interface FieldColumn extends Conversion {
  role: 'field';
  name: string;
  /** As the server spells it, since it compares the header's types as text. */
  type: string;
  /** The first of these that a document has. */
  paths: FieldPath[];
  /** Set on an Array column that can take one field from each document in an array. */
  nesting?: Nesting;
  shape?: InferredType;
  /** What the stream's schema says of the value. Absent without a schema. */
  fieldType?: FieldType;
  formats?: TimeOptions['formats'];
  emptyAsNull?: boolean;
  /** Whether a null becomes the default, if the column is not Nullable. */
  nullAsDefault?: boolean;
  /** Whether a value that does not fit goes to `_extra`. If not, it rejects its document. */
  spills: boolean;
  /** Whether a document without a value is rejected. */
  required: boolean;
  /** Set on a text column that holds the key, where a null is one more key. */
  spellsNull?: boolean;
  /** For a missing value: RowBinary as base64, or `server` to leave the column out of the insert. */
  fallback?: string;
  /** Set on a key column in which different keys could look the same, and become one row. */
  guard?: KeyGuard;
}

export interface Nesting {
  /** Where the array is. */
  parent: FieldPath;
  /** The field within each of its items. */
  inner: FieldPath;
}

export interface KeyGuard {
  /** The BSON types that the stream's keys had when the run began. Empty if that is not known. */
  types: string[];
  /** Whether the sorting key has the key's type, so that only keys of one type can clash. */
  isToldApart: boolean;
  /** Set for finding rows, whose keys may be of a type that the stream no longer has. */
  takesAnyType?: boolean;
}

export type LayoutColumn =
  | FieldColumn
  | { role: 'version' | 'extra'; name: string; type: string }
  | { role: 'constant'; name: string; type: string; value: string }
  /** The BSON type of the key, or "" for the `usual` one. */
  | { role: 'keyType'; name: string; type: string; path: FieldPath; usual: string | undefined };

/** How a document's row is found, and taken out. */
export interface RowIdentity {
  table: string;
  /** The columns that say which document a row is. */
  key: string[];
  /** The stream's `_source` as SQL, in a table that has that column. */
  source: string | null;
  /** The same for `_source_key`. */
  sourceKey: string | null;
  isVersioned: boolean;
  /** `placing` are the columns that a tombstone must copy from its row. Null where rows go by DELETE. */
  tombstone: { placing: string[] } | null;
}

export interface Layout {
  /** For messages. */
  name: string;
  /** What follows INSERT INTO. */
  target: string;
  settings: Record<string, string | number>;
  columns: LayoutColumn[];
  identity: RowIdentity;
  /** What a field without a column leads to, besides going to `_extra` if there is one. */
  newFields: 'add' | 'keep' | 'fail' | 'ignore';
  /** Top-level fields that are no part of the stream, and need no column. */
  extras: string[];
  /** The fields whose other spellings stop the run. */
  guardedFields: string[];
  /** Whether inferred columns may be widened. */
  widens: boolean;
  census: InferenceOptions;
  /** Whether the server's DateTime64 spans the years 0 to 9999, and not only 1900 to 2299. */
  wideDates: boolean;
  warnings: string[];
}
