import type { Document } from 'mongodb';
import type { Problem, Rule } from '../../src/plugin/errors.js';
import type { Batch, CursorType } from '../../src/plugin/index.js';
import { isObject } from '../../src/plugin/json.js';
import { nearest } from '../../src/plugin/text.js';
import { TYPE_ALIASES } from '../common/bson.js';
import { countRules, type CursorCounts } from '../common/cursor-survey.js';
import type { Collection } from './collection.js';
import { fieldOf } from './values.js';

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
          ? nearest(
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

/** The text that a filter compares each field with. */
function* textComparisons(filter: Document): Generator<[field: string, text: string]> {
  for (const [key, condition] of Object.entries<unknown>(filter)) {
    if (['$and', '$or', '$nor'].includes(key) && Array.isArray(condition)) {
      for (const inner of condition.filter(isObject)) yield* textComparisons(inner);
    } else if (!key.startsWith('$')) {
      const operands = isObject(condition)
        ? ['$eq', '$ne', '$gt', '$gte', '$lt', '$lte', '$in', '$nin'].flatMap(
            (operator) => condition[operator],
          )
        : [condition];
      const text = operands.find((operand) => typeof operand === 'string');
      if (text !== undefined) yield [key, text];
    }
  }
}

const WRAPPERS: Record<string, string> = { date: '$date', objectId: '$oid', number: '$numberLong' };

export const SAMPLE_RULES: Rule<{ collection: Collection; unfiltered: Batch }>[] = [
  {
    rule: 'filter-type',
    level: 'warning',
    test: ({ collection, unfiltered }) =>
      [...textComparisons(collection.options.filter ?? {})].flatMap(([field, text]): Problem[] => {
        const types = new Set(
          Array.from(
            unfiltered.offsets,
            (_, row) => TYPE_ALIASES[fieldOf(unfiltered, row, field)?.type ?? 0],
          ),
        );
        const type = Object.keys(WRAPPERS).find((alias) => types.has(alias));
        if (!type || types.has('string')) return [];
        return [
          {
            message: `The filter compares ${field}, whose type is ${type}, with a string, and that can match nothing.`,
            fix: `Write the value as { ${WRAPPERS[type]!}: ${JSON.stringify(text)} }.`,
          },
        ];
      }),
  },
  {
    rule: 'source-unordered',
    level: 'warning',
    test: ({ collection }) =>
      collection.hasIdIndex
        ? undefined
        : {
            message: `${collection.name} is a view or a time series, so documents that share an _id become one row.`,
            fix: 'Make sure that _id is unique in it.',
          },
  },
];
