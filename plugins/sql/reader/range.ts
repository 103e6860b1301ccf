import type { Window } from '../../../src/plugin/index.js';
import { Cursor } from './cursor.js';
import { beyond, type Place } from './keyset.js';
import type { Source } from './source.js';

/** One slice, as state holds it. */
export interface Range {
  window?: Window;
  /** The columns that `from` and `before` are places of. An absent end is open. */
  by: string[];
  from?: Place;
  before?: Place;
  /** The columns that rows are read in the order of, and that a position is a place of. */
  order: string[];
  /** Whether rows may tie in that order. */
  hasTies: boolean;
  /** The address that the bound was read from. */
  server: string;
}

export function columnsOf({ window, by, order }: Range): string[] {
  return [...(window ? [window.field] : []), ...by, ...order];
}

/** What the rows that are left of a range must meet. */
export function conditionsOf(source: Source, range: Range, position?: Place): (string | undefined)[] {
  const { window, from, before, hasTies } = range;
  const [by, order] = [source.named(range.by), source.named(range.order)];
  return [
    ...(window ? new Cursor(source, window.field).within(window) : []),
    from && beyond(source.dialect, by, '>=', from),
    before && beyond(source.dialect, by, '<', before),
    position && beyond(source.dialect, order, hasTies ? '>=' : '>', position),
  ];
}
