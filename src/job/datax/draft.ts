// A draft is a native job during translation. Its parts remember their DataX keys, so that errors can name those keys.
import type { Json, JsonObject } from '../../plugin/helpers/json.js';
import type { Path } from '../json-tree.js';

export type Draft = Json | undefined | Traced | Draft[] | Options;

/** Options that are undefined are left out of the job. */
export interface Options {
  [key: string]: Draft;
}

/** A part of a draft, with the DataX key that it was made from. */
export class Traced {
  constructor(
    readonly draft: Draft,
    readonly key: Path,
    /** Whether the value is copied unchanged, so that the keys inside it are also keys of the DataX file. */
    readonly isVerbatim: boolean,
  ) {}

  /** Adds options. The draft must be an object. */
  with(more: Options): Traced {
    return new Traced({ ...(this.draft as Options), ...more }, this.key, this.isVerbatim);
  }
}

/** Finds the DataX key from which the value at a native path was made. */
export function findOrigin(draft: Draft, path: Path, origin: Path = []): Path {
  if (draft instanceof Traced)
    return draft.isVerbatim ? [...draft.key, ...path] : findOrigin(draft.draft, path, draft.key);
  const [first, ...rest] = path;
  if (first === undefined || typeof draft !== 'object' || draft === null) return origin;
  return findOrigin((draft as Options)[String(first)], rest, origin);
}

type Scalar = string | number | boolean;

/** Turns a draft into plain JSON, and applies `finish` to each scalar. */
export function resolveDraft(draft: Options, finish: (value: Scalar, path: Path) => Json): JsonObject {
  const visit = (part: Draft, path: Path): Json | undefined => {
    if (part instanceof Traced) return visit(part.draft, path);
    if (part == null) return part;
    if (typeof part !== 'object') return finish(part, path);
    if (Array.isArray(part)) return part.map((item, index) => visit(item, [...path, index]) ?? null);
    const entries = Object.entries(part).map(([key, item]) => [key, visit(item, [...path, key])] as const);
    return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
  };
  return visit(draft, []) as JsonObject;
}

/** For an option that takes one value or a list. */
export function oneOrMore(items: Draft[]): Draft {
  return items.length > 1 ? items : items[0];
}

export function unlessEmpty(items: Draft[]): Draft[] | undefined {
  return items.length > 0 ? items : undefined;
}
