// Events say only which documents to read. What is read is never older than its event, and any later change has
// an event of its own, so the last read of each key is right whatever happened in between.
import { Batch, type ChangeRequest, SyncError } from '../../../../src/plugin/index.js';
import { jsonText } from '../../../common/bson/extended-json.js';
import { type Event, type Page, pages } from './stream.js';
import type { Collection } from '../collection.js';
import { lookup, sizing } from '../read.js';
import { fieldOf, idText, lastOfEachKey } from '../../client/values.js';

const EVENTS_PER_PAGE = 20_000;

function pagesOf(collection: Collection, request: ChangeRequest): AsyncGenerator<Page> {
  const size = collection.options.batchSize ?? EVENTS_PER_PAGE;
  return pages(collection, request, Math.min(size, request.batchLimit?.records ?? Infinity));
}

/** By their bytes, since keys that MongoDB takes for equal may have a row each. */
function distinctKeys(events: Event[]): Map<string, Buffer> {
  return new Map(events.map(({ key }) => [key.toString('latin1'), key]));
}

const batchOf = (keys: Map<string, Buffer>): Batch => Batch.from([...keys.values()]);

/** The keys that may have a row, and have no document. An insert that the filter leaves out has neither. */
async function goneKeys(collection: Collection, { events, seen }: Page): Promise<Batch> {
  const isFiltered = Object.keys(collection.options.filter ?? {}).length > 0;
  const gone = distinctKeys(
    events.filter(({ operation }) => (isFiltered ? operation !== 'insert' : operation === 'delete')),
  );
  if (gone.size === 0) return batchOf(gone);
  for await (const found of lookup(collection, batchOf(gone), { _id: 1 }, { after: seen }))
    for (let row = 0; row < found.length; row++) gone.delete(found.document(row).toString('latin1'));
  return batchOf(gone);
}

/** The driver cannot send back every `_id`, such as invalid UTF-8. Only a load can read such a document. */
function requireUsable({ name }: Collection, keys: Batch): void {
  const row = keys.offsets.findIndex((_, each) => idText(keys, each) === undefined);
  const id = fieldOf(keys, row, '_id');
  if (id)
    throw new SyncError('permanent', `A changed document of ${name} cannot be looked up by its _id.`, {
      code: 'history-lost',
      rowKey: jsonText(id.source, id.type, id.at),
    });
}

export async function* changedDocuments(
  collection: Collection,
  request: ChangeRequest,
): AsyncGenerator<Batch> {
  const projection = collection.projection(request);
  for await (const page of pagesOf(collection, request)) {
    if (page.events.length > 0) {
      const keys = batchOf(distinctKeys(page.events));
      requireUsable(collection, keys);
      // Deletions go first. If 1 was deleted and Long(1) inserted, they share a row, and the live one must win.
      const gone = await goneKeys(collection, page);
      if (gone.length > 0) yield gone.deleting(() => true);
      const options = { after: page.seen, sizing: sizing(undefined, request.batchLimit) };
      for await (const found of lookup(collection, keys, projection, options))
        yield lastOfEachKey(found, ['_id']);
    }
    yield Batch.from([], { position: page.token });
  }
}

export async function* changedKeys(collection: Collection, request: ChangeRequest): AsyncGenerator<Batch> {
  for await (const { events, token } of pagesOf(collection, request))
    yield batchOf(distinctKeys(events)).marked({ position: token });
}
