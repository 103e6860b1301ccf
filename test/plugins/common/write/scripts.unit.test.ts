import { expect, test } from 'vitest';
import { lexer as clickhouse } from '../../../../plugins/clickhouse/sql/lexer.js';
import type { Effect } from '../../../../plugins/common/sql-text/effects.js';
import { buildScripts, createsTable, summarizePreSql } from '../../../../plugins/common/write/scripts.js';
import { dialect as mysql } from '../../../../plugins/sql/mysql/dialect.js';

const SERVER = { address: 'host:1', database: 'shop' };
const RULES = { afterEmptying: ['content'], afterRedefining: ['design'] };

/** In these tests, a statement is the list of its effects. */
const findEffects = (statement: string) => statement.split(' ').filter(Boolean) as Effect[];

test('{table} is replaced in code and in quoted names, but not in strings or comments', () => {
  const preSql = ['{table} `{table}` "{table}" \'{table}\' -- {table}'];
  expect(buildScripts(SERVER, clickhouse, 'T', { preSql })).toEqual({
    scope: 'host:1/shop',
    table: 'T',
    preSql: ["T T T '{table}' -- {table}"],
    postSql: [],
  });
  expect(buildScripts(SERVER, mysql.lexer, 'T', { preSql }).preSql).toEqual([
    'T T "{table}" \'{table}\' -- {table}',
  ]);
});

test('a statement that empties the table outranks an earlier one that deletes some rows', () => {
  expect(summarizePreSql(['deletes', 'empties'], findEffects, RULES)).toEqual({
    destructiveStatement: { statement: 'empties', total: true },
    deferredRules: ['label-changed', 'content'],
  });
  expect(summarizePreSql(['redefines', 'deletes'], findEffects, RULES)).toEqual({
    destructiveStatement: { statement: 'deletes', total: false },
    deferredRules: ['design'],
  });
  expect(summarizePreSql([''], findEffects, RULES)).toEqual({ deferredRules: [] });
});

test('preSql creates the table only if no earlier statement expects it', () => {
  expect(createsTable(['', 'creates redefines'], findEffects)).toBe(true);
  expect(createsTable(['empties', 'creates'], findEffects)).toBe(false);
  expect(createsTable([], findEffects)).toBe(false);
});
