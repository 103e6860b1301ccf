import type { Document } from 'mongodb';
import { VALUE_TYPES, type ValueType } from '../../../../src/plugin/index.js';
import type { Collection } from '../collection.js';

/** How many documents a quick look takes from each end of the collection. */
const QUICK_LOOK = 100;

/** The contract is that of `Reader.fieldTypes`. The server follows the path, also into arrays, as a filter does. */
export async function fieldTypes(
  collection: Collection,
  field: string,
  among: readonly ValueType[] | undefined,
): Promise<ValueType[]> {
  const having = ($type: unknown): Document => ({ $match: { [field]: { $type } } });
  const $facet = Object.fromEntries(
    VALUE_TYPES.map((type) => [type, [having(type), { $count: 'documents' }]]),
  );
  const ends = collection.hasIdIndex ? [[{ $sort: { _id: 1 } }], [{ $sort: { _id: -1 } }]] : [[]];
  const looks = among
    ? [[having(among), { $limit: 1 }]]
    : ends.map((end) => [...end, { $limit: QUICK_LOOK }]);
  const tallies = await Promise.all(
    looks.map((stages) =>
      collection.driver.aggregate<Record<ValueType, unknown[]>>([...stages, { $facet }]).next(),
    ),
  );
  return VALUE_TYPES.filter((type) => tallies.some((tally) => tally?.[type].length));
}
