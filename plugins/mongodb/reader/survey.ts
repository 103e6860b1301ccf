import { type Document, ObjectId, Timestamp } from 'mongodb';
import {
  applyRules,
  CURSOR_TYPES,
  type CursorType,
  type CursorValue,
  type Survey,
  type SurveyRequest,
} from '../../../src/plugin/index.js';
import { cursorValue } from '../../common/read/cursor-value.js';
import { COUNT_LIMIT, FUTURE_TOLERANCE } from '../../common/read/survey.js';
import { CURSOR_RULES } from './checks.js';
import type { Collection } from './collection.js';
import { cursorIndex, hasIndexedArrays } from './indexes.js';
import { firstBatch } from '../client/raw-cursor.js';
import { fieldNames } from './sample/sample.js';
import { fieldOf, toBson } from '../client/values.js';

/** A range matches values of its own type only, so `$gte` these means "has this type", from the index. */
const LOWEST: Record<CursorType, unknown> = {
  date: new Date(-864e13),
  timestamp: new Timestamp({ t: 0, i: 1 }),
  objectId: new ObjectId('0'.repeat(24)),
  number: -Infinity,
  string: '',
};

const TYPE_SAMPLE = 1000;

/** The best type that a tenth of the values have: old text does not outvote dates, nor one stray date numbers. */
async function detectType(collection: Collection, field: string): Promise<CursorType | undefined> {
  const tally = async (...stages: Document[]): Promise<Map<string, number>> => {
    const type = { $cond: [{ $isNumber: `$${field}` }, 'number', { $type: `$${field}` }] };
    const groups = await collection.driver
      .aggregate<{ _id: string; count: number }>([...stages, { $group: { _id: type, count: { $sum: 1 } } }], {
        allowDiskUse: true,
      })
      .toArray();
    return new Map(groups.filter((group) => group._id in LOWEST).map((group) => [group._id, group.count]));
  };
  const isSmall = (await collection.estimatedCount()) < TYPE_SAMPLE * 25;
  let counts = await tally(isSmall ? { $limit: TYPE_SAMPLE * 25 } : { $sample: { size: TYPE_SAMPLE } });
  if (counts.size === 0)
    counts = await tally({ $match: { [field]: { $type: CURSOR_TYPES } } }, { $limit: TYPE_SAMPLE });
  const total = [...counts.values()].reduce((sum, count) => sum + count, 0);
  return CURSOR_TYPES.find((type) => (counts.get(type) ?? 0) > 0 && counts.get(type)! * 10 >= total);
}

async function greatest(
  collection: Collection,
  field: string,
  type: CursorType,
  ceiling: CursorValue | undefined,
  hint: string | undefined,
): Promise<CursorValue | undefined> {
  const below = ceiling !== undefined ? { $lte: toBson(ceiling) } : type === 'number' && { $lt: Infinity };
  const batch = await firstBatch(collection.connection, {
    find: collection.name,
    filter: { [field]: { $gte: LOWEST[type], ...below, ...(!hint && { $not: { $type: 'array' } }) } },
    sort: { [field]: -1 },
    projection: { [field]: 1 },
    limit: 1,
    ...(hint && { hint }),
  });
  const value = fieldOf(batch, 0, field);
  return value && cursorValue(value, type);
}

/** Ignores the job's filter, so that all of it comes from the index and a selective filter holds nothing back. */
export async function survey(collection: Collection, request: SurveyRequest): Promise<Survey> {
  const { field } = request;
  // A projection that would hide the cursor is refused here, before anything is changed.
  collection.projection({ cursor: field });
  const [hello, index] = await Promise.all([collection.connection.hello(), cursorIndex(collection, field)]);
  const clock = (hello.localTime as Date).getTime();
  const type = request.type ?? (await detectType(collection, field));

  const ceiling = (time: number): CursorValue | undefined => type && request.ceiling(type, time);
  const future = ceiling(clock + FUTURE_TOLERANCE);
  const ofOtherType = type ? { [field]: { $not: { $gte: LOWEST[type] } } } : {};
  const [bound, missing, ahead] = await Promise.all([
    type && greatest(collection, field, type, ceiling(clock), index?.name),
    collection.count(
      index || !type ? ofOtherType : { $or: [ofOtherType, { [field]: { $type: 'array' } }] },
      COUNT_LIMIT,
    ),
    future === undefined
      ? 0
      : collection.count({ [field]: { $gt: toBson(future) } }, COUNT_LIMIT, index?.name),
  ]);

  const isAllAhead =
    type !== undefined &&
    bound === undefined &&
    ahead > 0 &&
    (await greatest(collection, field, type, future, index?.name)) === undefined;

  const facts = {
    collection,
    field,
    type,
    missing,
    ahead,
    bound,
    isAllAhead,
    isIndexed: index !== undefined || field === '_id',
    hasArrays: !index && (await hasIndexedArrays(collection, field)),
    fields: bound === undefined && ahead === 0 && missing > 0 ? await fieldNames(collection) : undefined,
  };
  return { clock, type, bound, findings: applyRules(CURSOR_RULES, facts) };
}
