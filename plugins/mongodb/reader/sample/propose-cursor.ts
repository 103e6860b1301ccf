// Finds the cursors of a collection, for `sync init`.
import {
  type Batch,
  CURSOR_TYPES,
  type CursorProposal,
  type CursorType,
  type CursorValue,
  EPOCH_UNITS,
  epochUnit,
  inferFormat,
  inferUnit,
  rank,
  textTime,
  timeOf,
} from '../../../../src/plugin/index.js';
import { BsonView, Type, Walker } from '../../../common/bson/view.js';
import { meansLastChanged } from '../../../common/read/last-changed-name.js';
import { cursorAt } from '../../client/values.js';
import type { Collection } from '../collection.js';
import { findCursorIndex } from '../indexes.js';
import { UNNAMEABLE } from '../projection.js';
import { sample } from './sample.js';

/** No later run sees a document without a usable value, so nearly all must have one. */
const LEAST_SHARE = 0.98;

/** The values of one field that are times of one kind, and the unit that makes a number so. */
interface FieldTimes extends Pick<CursorProposal, 'unit'> {
  /** In epoch milliseconds. */
  times: number[];
}

/** The dotted paths in a document that a query can name. */
function* pathsIn(source: BsonView, start: number, prefix = ''): Generator<string> {
  for (const walker = new Walker(source, start); walker.next();) {
    if (UNNAMEABLE.test(walker.name)) continue;
    if (walker.type === Type.Document) yield* pathsIn(source, walker.at, `${prefix}${walker.name}.`);
    else yield prefix + walker.name;
  }
}

function cursorValues(batch: Batch, path: string, type: CursorType): CursorValue[] {
  return Array.from(batch.offsets).flatMap((_, row) => cursorAt(batch, row, path, type) ?? []);
}

function numberTimes(values: CursorValue[], now: number): FieldTimes {
  const numbers = values.map((value) => Number(rank(value)));
  const unit = inferUnit(numbers, now);
  if (!unit) return { times: [] };
  const inUnit = numbers.filter((number) => epochUnit(number, now) === unit);
  return { unit, times: inUnit.map((number) => number * 1000 ** (1 - EPOCH_UNITS.indexOf(unit))) };
}

/** The format is not proposed. A run infers it too, and then also allows for the text's zone. */
function textTimes(texts: string[], now: number): FieldTimes {
  const inferred = inferFormat(texts, now);
  // Text in several zones does not sort by time.
  if (!inferred || inferred.offsets.length > 1) return { times: [] };
  return { times: texts.flatMap((text) => textTime(text) ?? []).map(({ day }) => Date.parse(day)) };
}

/** A field may hold times of several kinds, and a cursor sees only one. This returns the commonest. */
function commonestTimes(batch: Batch, path: string): FieldTimes {
  const kinds: FieldTimes[] = [
    { times: cursorValues(batch, path, 'date').map(timeOf) },
    { times: cursorValues(batch, path, 'timestamp').map((value) => (Number(rank(value)) / 2 ** 32) * 1000) },
    numberTimes(cursorValues(batch, path, 'number'), Date.now()),
    textTimes(cursorValues(batch, path, 'string') as string[], Date.now()),
  ];
  return kinds.reduce((best, each) => (each.times.length > best.times.length ? each : best));
}

/**
 * The fields whose name means "last changed", and that hold a time in nearly all documents. Of two such fields, one
 * may no longer be set by the application, so the field with the newest time comes first.
 */
function lastChangedFields(batch: Batch): string[] {
  const source = new BsonView(batch.bytes);
  const paths = new Set(Array.from(batch.offsets).flatMap((start) => [...pathsIn(source, start)]));
  return [...paths]
    .filter(meansLastChanged)
    .map((path) => ({ path, ...commonestTimes(batch, path) }))
    .filter(({ times }) => times.length >= LEAST_SHARE * batch.length)
    .sort((a, b) => Math.max(...b.times) - Math.max(...a.times))
    .map(({ path }) => path);
}

/** Whether the field has values that can be a cursor. In an empty collection, any field may get them later. */
function canBeCursor(batch: Batch, path: string): boolean {
  return batch.length === 0 || CURSOR_TYPES.some((type) => cursorValues(batch, path, type).length > 0);
}

export async function proposeCursors(collection: Collection, wanted?: string): Promise<CursorProposal[]> {
  const batch = await sample(collection, undefined, { unfiltered: true });
  const fields = wanted === undefined ? lastChangedFields(batch) : canBeCursor(batch, wanted) ? [wanted] : [];
  return Promise.all(
    fields.map(async (field) => {
      const { unit } = commonestTimes(batch, field);
      const indexed = (await findCursorIndex(collection, field)) !== undefined;
      return { field, unit, indexed, followsChanges: meansLastChanged(field) };
    }),
  );
}
