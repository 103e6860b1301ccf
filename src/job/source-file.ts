// A parsed job file, and the rules that hold for both dialects: native and DataX.
import { type Finding, SyncError } from '../plugin/errors.js';
import type { JsonObject } from '../plugin/helpers/json.js';
import type { Path } from './json-tree.js';

export const MAX_DEPTH = 64;

/** The options whose values keep their types. All other options also take a number as text. */
export const TYPED_KEYS = new Set([
  'filter',
  'initial',
  'projection',
  'where',
  'routes',
  'fields',
  'clear',
  'options',
]);

/** The keys below these are names that the user chose, and not options. A stream may be called `routes`. */
export const NAMING_KEYS = new Set(['nodes', 'streams', 'overrides']);

/** An error at one key, in the file's own dialect. `message` continues a sentence that starts with the key. */
export interface Mistake {
  line: number;
  key: Path;
  message: string;
}

export interface SourceFile {
  path: string;
  /** The file's content as a native job. */
  data: JsonObject;
  /**
   * Finds the line of a native key. If the file has only the start of `path`, `depth` is how many parts it has. `key`
   * is set if messages must show another key, such as the DataX one.
   */
  locate(path: Path): { line: number; depth: number; key?: Path };
  /** DataX only: the key under which the file takes Tidemark's own settings. */
  settingsKey?: string;
  /** DataX only: the rules that the file accepts without naming them. */
  impliedRisks?: readonly string[];
  /** DataX only: the errors of the translation. They refuse the job, but not the commands that only need its state. */
  mistakes?: Mistake[];
  /** DataX only: the variables that were replaced by their values, because the translation depends on them. */
  fixed?: string[];
  /** Warnings for `check` and `run`. */
  findings?: Finding[];
}

export function tooDeep(path: string): SyncError {
  return SyncError.refused(`${path} is nested more than ${MAX_DEPTH} levels deep.`, 'Flatten the job.');
}
