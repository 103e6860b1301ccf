// Reads the documents whose cursor lies beyond a run's bound. A walk of the cursor's index would meet a document
// again after each update, and might never end. So the server first lists their ids, and each is then read once.
import type { Document } from 'mongodb';
import type { Batch, CursorValue, Window } from '../../../src/plugin/index.js';
import { allOf } from '../../common/read/filter.js';
import type { Collection } from './collection.js';
import type { Position } from './range.js';
import { type BatchSizing, rawCursor } from '../client/raw-cursor.js';
import { idText, idValue, toBson, windowFilter } from '../client/values.js';

/** The ids go into one command, which holds at most 16 MB. */
const IDS_PER_QUERY = 5000;

export interface LatestRequest {
  /** It has no upper end. */
  window: Window;
  /** The cursor value up to which the window was read already. */
  after: CursorValue | undefined;
  /** The `_id` of the last document delivered, as `idText` gives it. */
  lastId: string | undefined;
  projection: Document | undefined;
  /** The name of the cursor's index. */
  index: string | undefined;
  sizing: BatchSizing;
}

/** In the order of `_id`. A document that is updated after its turn falls into the next run's window. */
export async function* readLatest(
  { connection, name, options }: Collection,
  { window, after, lastId, projection, index, sizing }: LatestRequest,
): AsyncGenerator<Batch> {
  const remaining = allOf(
    windowFilter(window),
    after === undefined ? undefined : { [window.field]: { $gt: toBson(after) } },
    lastId === undefined ? undefined : { $expr: { $gt: ['$_id', { $literal: idValue(lastId) }] } },
  );
  const listing = {
    aggregate: name,
    pipeline: [{ $match: remaining }, { $group: { _id: '$_id' } }, { $sort: { _id: 1 } }],
    allowDiskUse: true,
    ...(index && { hint: index }),
  };
  const pageSize = { first: IDS_PER_QUERY, next: () => IDS_PER_QUERY };
  for await (const page of rawCursor(connection, listing, { sizing: pageSize })) {
    if (page.length === 0) continue;
    const ids = Array.from(page.offsets, (_, row) => idText(page, row));
    // The driver cannot send every `_id` back. A walk of the `_id` index finds all that are left without naming them.
    const canName = ids.every((id) => id !== undefined);
    const chosen = canName ? allOf(windowFilter(window), { _id: { $in: ids.map(idValue) } }) : remaining;
    const find = {
      find: name,
      filter: allOf(options.filter, chosen),
      sort: { _id: 1 },
      hint: { _id: 1 },
      ...(projection && { projection }),
    };
    for await (const batch of rawCursor(connection, find, { sizing })) {
      if (batch.length === 0) continue;
      const latest = idText(batch, batch.length - 1);
      yield latest === undefined ? batch : batch.marked({ position: { latest } satisfies Position });
    }
    if (!canName) return;
  }
}
