import type { Document } from 'mongodb';
import type { Problem, Rule } from '../../src/plugin/errors.js';
import type { Batch, CursorType } from '../../src/plugin/index.js';
import { isObject } from '../../src/plugin/json.js';
import { counted, nearest } from '../../src/plugin/text.js';
import { TYPE_ALIASES } from '../common/bson.js';
import type { Collection } from './collection.js';
import { fieldOf } from './values.js';

/** Counts stop here, so that a run with nothing new reads a bounded part of the index. */
export const COUNT_LIMIT = 100_000;

interface CursorFacts {
  collection: Collection;
  field: string;
  type: CursorType | undefined;
  strays: number;
  ahead: number;
  isIndexed: boolean;
  hasArrays: boolean;
  /** The fields that documents have. Given only when none has a value for the cursor. */
  fields: string[] | undefined;
}

function documents(count: number, verb: [one: string, many: string]): string {
  return `${count >= COUNT_LIMIT ? 'At least ' : ''}${counted(count, 'document')} ${verb[count === 1 ? 0 : 1]}`;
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
  {
    rule: 'cursor-missing',
    level: 'warning',
    test: ({ field, type, strays }) =>
      strays > 0
        ? {
            message: `${documents(strays, ['has', 'have'])} no ${type ?? 'usable value'} in ${field}: it is missing, null or of another type, so no incremental run sees their changes.`,
            fix: `Make every write set ${field}. A first or --full run copies them as they are.`,
          }
        : undefined,
  },
  {
    rule: 'cursor-future',
    level: 'warning',
    test: ({ field, ahead }) =>
      ahead > 0
        ? {
            message: `${documents(ahead, ['is', 'are'])} dated in the future by ${field}. They are copied, and do not move the watermark.`,
            fix: "Correct them, or the writer's clock. If all are, check `unit` and `timezone`.",
          }
        : undefined,
  },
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
