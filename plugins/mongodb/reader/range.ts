import type { CursorValue, Window } from '../../../src/plugin/index.js';

/** A slice, as saved in state. Ids are text from `idText`; `min` is inclusive and `max` exclusive. */
export type Range =
  | { by: '_id'; window?: Window; min?: string; max?: string }
  | { by: 'cursor'; window: Window }
  | { by: 'none'; window?: Window };

/** The last document read. A range by cursor has an `id` only if its index orders ties. */
export interface Position {
  cursor?: CursorValue;
  id?: string;
  /** Stands alone, once the range is read up to the run's bound: the last `_id` of the documents beyond it. */
  latest?: string;
}
