import { closestMatch, type CursorType, type Rule } from '../../../src/plugin/index.js';
import { countRules, type CursorCounts } from '../../common/read/survey.js';
import type { Collection } from './collection.js';

interface CursorFacts extends CursorCounts {
  collection: Collection;
  type: CursorType | undefined;
  isIndexed: boolean;
  hasArrays: boolean;
  /** The fields that documents have. Given only when none has a value for the cursor. */
  fields: string[] | undefined;
}

export const CURSOR_RULES: Rule<CursorFacts>[] = [
  {
    rule: 'cursor-field',
    level: 'fatal',
    test({ collection, field, fields }) {
      const guess =
        fields && !fields.includes(field)
          ? closestMatch(
              field,
              fields.filter((name) => name !== '_id'),
            )
          : undefined;
      return guess && field.length > 3
        ? {
            message: `No document of ${collection.name} has the cursor ${field}.`,
            fix: `Did you mean ${guess}?`,
          }
        : undefined;
    },
  },
  {
    rule: 'cursor-index',
    level: 'warning',
    test({ collection, field, isIndexed, hasArrays }) {
      if (isIndexed || !collection.hasIdIndex) return undefined;
      const create = `db.getCollection(${JSON.stringify(collection.name)}).createIndex({ ${JSON.stringify(field)}: 1, _id: 1 })`;
      return hasArrays
        ? {
            message: `The index on ${field} has held arrays and cannot sort, so every run scans all of ${collection.name}.`,
            fix: `Correct those documents, drop the index, and run ${create}.`,
          }
        : {
            message: `No index starts with ${field}, so every run scans all of ${collection.name}.`,
            fix: `Run ${create}.`,
          };
    },
  },
  ...countRules<CursorFacts>(
    'document',
    ({ field, type }) => `no ${type ?? 'usable value'} in ${field}: it is missing, null or of another type`,
  ),
];
