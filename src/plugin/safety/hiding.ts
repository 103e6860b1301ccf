import type { Json } from '../helpers/json.js';

/**
 * What a step or a reader's options keep from the destination. The engine uses it to refuse a path that no document
 * has, and to notice when rows that were written earlier hold values that the job now hides.
 */
export interface Hiding {
  /** The dotted paths whose values are changed or removed. */
  paths?: readonly string[];
  /** How they are hidden. It must change when the result does, and must hold no secret. */
  method?: Json;
  /** Whether their values are replaced with text, whatever their type was. */
  leavesText?: boolean;
  /** A secret that the result depends on. State keeps only a salted, slow digest of it. */
  secret?: string;
  /** Whether the user has said that no document needs to have these paths. */
  optional?: boolean;
  /** If only some fields are let through, their dotted paths. */
  keeps?: readonly string[];
  /** Whether the key is let through too, although the user has not asked for it. */
  passesUnnamedKey?: boolean;
}

/** A name or a path without case, and without separators between words. A leading one stays, since `_id` is not `id`. */
export function normalizePath(path: string): string {
  return path.toLowerCase().replace(/(?<=[\p{L}\d])[-_ ]+/gu, '');
}
