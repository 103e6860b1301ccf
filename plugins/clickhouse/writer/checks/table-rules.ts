// The rules that a table must meet before any row can be written correctly. They are checked on every run.
import { isDeepStrictEqual } from 'node:util';
import { closestMatch, type Rule } from '../../../../src/plugin/index.js';
import { EXTRA } from '../../../common/write/created-tables.js';
import { SOURCE } from '../../../common/write/shared-tables.js';
import { isInsertTime, isUserTable, isWritable, namesOf, storageOf, type Table } from '../../sql/catalog.js';
import { KEY_TYPE, VERSION } from '../../sql/column-names.js';
import { mentions } from '../../sql/expression.js';
import { displayName } from '../../sql/quote.js';
import { tryParseType, typeProblem } from '../../sql/types.js';
import { absentColumns, declaredTypes } from '../declared.js';
import { exactType } from '../schema/infer.js';
import { howToReplace } from '../rebuild/scope.js';
import { mayAddDeclared } from '../schema/alter.js';
import { keyCollision, streamCollision } from '../table/identity.js';
import type { Target } from '../target.js';

/** NaN for a type that is no integer. */
const integerBits = (type: string): number => Number(/^(?:Nullable\()?U?Int(\d+)\)?$/.exec(type)?.[1]);

/** The server changes no type of a column that the order, the partitions or the TTL use. */
function howToChangeType(name: string, table: Table, target: Target): string {
  const alter = mentions(storageOf(table).definition, name) ? '' : 'ALTER the column, or ';
  return alter + howToReplace(table, target);
}

interface TableFacts {
  /** The table as it will be once prepared. */
  table: Table;
  target: Target;
}

export const TABLE_RULES: Rule<TableFacts>[] = [
  {
    rule: 'table-engine',
    level: 'fatal',
    test({ table }) {
      const storage = storageOf(table);
      const message = `${displayName(storage)} has the engine ${storage.engine}, where an accepted insert is not a stored one.`;
      const fix = 'Write to the table behind it.';
      return /View$|^(Buffer|Dictionary|Merge)$/.test(storage.engine) && { message, fix };
    },
  },
  {
    rule: 'column-type',
    level: 'fatal',
    test: ({ table, target }) =>
      target.fieldColumns(table).flatMap(({ name, type }) => {
        const problem = typeProblem(type);
        if (!problem) return [];
        return {
          message: `The column ${name} of ${displayName(table)} has the type ${type}: ${problem}.`,
          fix: 'Change its type, make it MATERIALIZED, or leave it out by listing the others in `columns`.',
        };
      }),
  },
  {
    rule: 'own-column-type',
    level: 'fatal',
    test: ({ table }) =>
      table.columns.filter(isWritable).flatMap(({ name, type }) => {
        const found = tryParseType(type);
        const message = `Tidemark fills the column ${name} of ${displayName(table)}, whose type ${type} cannot hold that.`;
        if (name === VERSION && !(found?.kind === 'integer' && found.size >= 8))
          return { message, fix: 'Make it a UInt64, or rename it.' };
        const needsString = [EXTRA, SOURCE, KEY_TYPE].includes(name) && found?.kind !== 'string';
        return needsString ? { message, fix: 'Make it a String, or rename it.' } : [];
      }),
  },
  {
    rule: 'column-missing',
    level: 'fatal',
    test: ({ table, target }) =>
      (mayAddDeclared(table, target) ? [] : absentColumns(table, target.declared)).map((name) => {
        const guess = closestMatch(name, namesOf(table.columns));
        const fix = `${guess ? `Did you mean ${guess}? If not, add` : 'Add'} it to the table, or set \`schemaChanges: add\`.`;
        const message = `The job declares the column ${name}, which ${displayName(table)} does not have.`;
        return { message, fix };
      }),
  },
  {
    rule: 'column-computed',
    level: 'fatal',
    test: ({ table, target }) =>
      table.columns
        .filter((column) => target.declared.has(column.name) && (!isWritable(column) || isInsertTime(column)))
        .map((column) => ({
          message: `The job declares the column ${column.name}, which is ${isInsertTime(column) ? 'the time of the insert' : column.defaultKind} in ${displayName(table)} and takes no value.`,
          fix: 'Remove it from the job, or declare a column of another name that has it in `from`.',
        })),
  },
  {
    rule: 'column-differs',
    level: 'warning',
    test({ table, target }) {
      const types = declaredTypes(table, target.declared);
      return table.columns.flatMap(({ name, type }) => {
        const declared = types.get(name);
        if (!declared || isDeepStrictEqual(tryParseType(declared), tryParseType(type))) return [];
        const message = `The job declares the column ${name} as ${declared}, but in ${displayName(table)} it is ${type}. The table's type is used.`;
        return { message, fix: `To apply it, ${howToChangeType(name, table, target)}; or correct the job.` };
      });
    },
  },
  {
    rule: 'column-differs',
    level: 'warning',
    test: ({ table, target }) =>
      (isUserTable(table) ? [] : table.columns).flatMap((column) => {
        const field = target.isTyped(column) ? undefined : target.typedFieldOf(column);
        const needed = field && exactType(field, false);
        if (!needed || !(integerBits(column.type) < integerBits(needed))) return [];
        return {
          message: `The source's ${field.name} now needs ${needed}, but in ${displayName(table)} it is ${column.type}. A row with a larger value is rejected.`,
          fix: `To widen it, ${howToChangeType(column.name, table, target)}.`,
        };
      }),
  },
  {
    rule: 'table-shared',
    level: 'fatal',
    test: ({ table, target }) =>
      !(target.hasDistinctKeys && isUserTable(table)) && streamCollision(table, target),
  },
  {
    rule: 'table-other-key',
    level: 'fatal',
    test: ({ table, target }) => {
      // Without a key, a job that sets both options has chosen which rows are merged.
      const isChosen = target.stream.key.length === 0 && target.options.engine && target.options.orderBy;
      const problem = !isUserTable(table) && !isChosen && keyCollision(table, target);
      return (
        problem && { ...problem, fix: `Use the default \`engine\`, and ${howToReplace(table, target)}.` }
      );
    },
  },
];
