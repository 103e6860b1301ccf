import { expect, test } from 'vitest';
import { effectsOn } from '../../../../plugins/sql/writer/effects.js';
import { dialect } from '../../../../plugins/sql/postgres/dialect.js';

test('preSql is judged by what it does to this very table', () => {
  const cases = {
    'truncate ONLY other, Shop."orders" cascade': 'empties',
    'SET x = 1; DROP TABLE IF EXISTS orders': 'empties',
    'DELETE FROM orders': 'empties',
    'DROP SCHEMA shop CASCADE': 'empties',
    'DELETE FROM orders WHERE 1 = 1 AND day < now()': 'deletes',
    'WITH old AS (DELETE FROM orders RETURNING *) INSERT INTO past TABLE old': 'deletes',
    'CREATE TABLE IF NOT EXISTS orders (id int)': 'creates',
    'ALTER TABLE orders ADD note text': 'redefines',
    'TRUNCATE other.orders': undefined,
    'TRUNCATE "Orders"; SELECT 1, orders': undefined,
    'DELETE FROM log WHERE id IN (SELECT id FROM orders)': undefined,
    "SELECT $$; TRUNCATE orders$$, '; TRUNCATE orders' -- ; TRUNCATE orders": undefined,
  };
  const gravest = (statement: string) => {
    const effects = effectsOn({ schema: 'shop', name: 'orders' }, statement, dialect.lexer);
    return effects.includes('empties') ? 'empties' : effects[0];
  };
  expect(Object.fromEntries(Object.keys(cases).map((each) => [each, gravest(each)]))).toEqual(cases);
});
