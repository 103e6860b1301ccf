// An event says only which document to read. The document that is read is never older than its event, and any later
// change has an event of its own. So the last read of each key is right, whatever happened in between.
import { Batch, type ChangeRequest, SyncError } from '../../../../src/plugin/index.js';
import { jsonText } from '../../../common/bson/extended-json.js';
import { encodeKey } from '../../../common/read/keys.js';
import { findField, ID_KEY, idText } from '../../client/values.js';
import type { Collection } from '../collection.js';
import { lookup } from '../lookup.js';
import { batchSizing } from '../read.js';
import { type ChangeEvent, type Page, readPages } from './stream.js';

const EVENTS_PER_PAGE = 20_000;

function pagesFor(collection: Collection, request: ChangeRequest): AsyncGenerator<Page> {
  const size = collection.options.batchSize ?? EVENTS_PER_PAGE;
  return readPages(collection, request, Math.min(size, request.batchLimit?.records ?? Infinity));
}

/** Compares bytes, because keys that are equal in MongoDB, such as 1 and Long(1), may each have a row. */
function distinctKeys(events: ChangeEvent[]): Map<string, Buffer> {
  return new Map(events.map(({ key }) => [encodeKey(key), key]));
}

const toBatch = (keys: Map<string, Buffer>): Batch => Batch.from([...keys.values()]);

/**
 * Finds the keys that may have a row in the destination, and no longer have a document. With a filter, an update can
 * take a document out of the stream too.
 */
async function findDeletedKeys(collection: Collection, { events, readPoint }: Page): Promise<Batch> {
  const mayRemove = ({ operation }: ChangeEvent): boolean =>
    collection.isFiltered ? operation !== 'insert' : operation === 'delete';
  const gone = distinctKeys(events.filter(mayRemove));

  for await (const found of lookup(collection, toBatch(gone), { _id: 1 }, { after: readPoint }))
    for (let row = 0; row < found.length; row++) gone.delete(encodeKey(found.document(row)));
  return toBatch(gone);
}

/** The driver cannot send back every `_id`, such as invalid UTF-8. Only a full load can read such a document. */
function checkIdsAreUsable({ name }: Collection, keys: Batch): void {
  const row = keys.offsets.findIndex((_, each) => idText(keys, each) === undefined);
  const id = findField(keys, row, '_id');
  if (id)
    throw new SyncError('permanent', `A changed document of ${name} cannot be looked up by its _id.`, {
      code: 'history-lost',
      rowKey: jsonText(id.source, id.type, id.at),
    });
}

/** Returns a function that gives each document of a batch the time of its last event among these. */
function eventTimes(events: ChangeEvent[]): (batch: Batch) => Batch {
  const latest = new Map(events.map(({ key, time }) => [encodeKey(key), time]));
  return (batch) => {
    const keys = ID_KEY.extract(batch);
    const times = Float64Array.from(
      keys.offsets,
      (_, row) => latest.get(encodeKey(keys.document(row))) ?? NaN,
    );
    return batch.withChanges({ times, revisions: times });
  };
}

export async function* changedDocuments(
  collection: Collection,
  request: ChangeRequest,
): AsyncGenerator<Batch> {
  const projection = collection.projection(request);
  for await (const page of pagesFor(collection, request)) {
    if (page.events.length > 0) {
      const keys = toBatch(distinctKeys(page.events));
      checkIdsAreUsable(collection, keys);
      const withTimes = request.wantsTimes ? eventTimes(page.events) : (batch: Batch): Batch => batch;
      // Deletions go first. If 1 was deleted and Long(1) inserted, they share a row, and the live one must win.
      const gone = await findDeletedKeys(collection, page);
      if (gone.length > 0) yield withTimes(gone.deleting(() => true));
      const options = { after: page.readPoint, sizing: batchSizing(undefined, request.batchLimit) };
      for await (const found of lookup(collection, keys, projection, options))
        yield withTimes(ID_KEY.keepLastOfEach(found));
    }
    yield Batch.from([], { position: page.token });
  }
}

export async function* changedKeys(collection: Collection, request: ChangeRequest): AsyncGenerator<Batch> {
  for await (const { events, token } of pagesFor(collection, request))
    yield toBatch(distinctKeys(events)).marked({ position: token });
}
