// A native job in the making, whose parts remember the DataX key that they come from.
import type { Json, JsonObject } from '../../plugin/helpers/json.js';
import type { Path } from '../json-tree.js';

export type Draft = Json | undefined | Traced | Draft[] | Options;

/** Those that are undefined are left out. */
export interface Options {
  [key: string]: Draft;
}

export class Traced {
  constructor(
    readonly draft: Draft,
    readonly key: Path,
    /** Whether its inner keys are the file's own. */
    readonly isVerbatim: boolean,
  ) {}

  /** For a draft of options. */
  with(more: Options): Traced {
    return new Traced({ ...(this.draft as Options), ...more }, this.key, this.isVerbatim);
  }
}

/** The DataX key behind a native one. */
export function originOf(draft: Draft, path: Path, origin: Path = []): Path {
  if (draft instanceof Traced)
    return draft.isVerbatim ? [...draft.key, ...path] : originOf(draft.draft, path, draft.key);
  const [first, ...rest] = path;
  if (first === undefined || typeof draft !== 'object' || draft === null) return origin;
  return originOf((draft as Options)[String(first)], rest, origin);
}

export type Scalar = string | number | boolean;

/** The plain data, with each value as `finish` gives it. */
export function finished(draft: Options, finish: (value: Scalar, path: Path) => Json): JsonObject {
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
