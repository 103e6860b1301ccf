import { expect, test } from 'vitest';
import { effectsOn } from '../../../../plugins/clickhouse/writer/effects.js';

function erasure(statement: string, name = 'orders', defaultDatabase = 'shop') {
  const effects = effectsOn({ database: 'shop', name }, statement, defaultDatabase);
  return effects.includes('empties') ? 'all' : effects.includes('deletes') ? 'some' : 'none';
}

test.each([
  'truncate orders;',
  'TrUnCaTe\n\tTABLE if exists `shop` . "orders" ON CLUSTER main',
  "-- it's nightly\n/* a /* nested */ one */ TRUNCATE/**/TABLE # why\n shop.orders",
  'TRUNCATE TABLE“orders”',
  'TRUNCATE ALL TABLES FROM IF EXISTS shop',
  'DROP TABLE IF EXISTS other, orders SYNC',
  'drop database shop',
  'CREATE OR REPLACE TABLE orders AS other',
  'RENAME TABLE a TO b, orders TO old',
  'ALTER TABLE orders DELETE WHERE 1=1',
  'ALTER TABLE orders DROP PARTITION ALL',
  'DELETE FROM orders WHERE true',
  'DROP TABLE other PARALLEL WITH DROP TABLE orders',
])('%j leaves no row', (statement) => {
  expect(erasure(statement)).toBe('all');
});

test.each([
  'delete from shop.orders where 1 = 1 and day = today()',
  'ALTER TABLE orders UPDATE a = 1 WHERE b, DELETE WHERE c',
  'ALTER TABLE orders (DROP PARTITION 202601)',
  'ALTER TABLE orders REPLACE PARTITION 1 FROM other',
  'ALTER TABLE orders MOVE PARTITION 1 TO TABLE other',
  'EXCHANGE TABLES other AND orders',
])('%j removes some rows', (statement) => {
  expect(erasure(statement)).toBe('some');
});

test.each([
  'TRUNCATE TABLE orders_old',
  'TRUNCATE TABLE ORDERS',
  'TRUNCATE TABLE archive.orders',
  'TRUNCATE TABLE orders.log',
  'TRUNCATE TABLE `shop.orders`',
  'TRUNCATE TABLE shop.other',
  'TRUNCATE TABLE shop',
  'DROP DATABASE orders',
  'DELETE FROM other WHERE id IN (SELECT id FROM orders)',
  'CREATE OR REPLACE TABLE backup AS orders',
  'ALTER TABLE other REPLACE PARTITION 1 FROM orders',
  "ALTER TABLE orders MODIFY COMMENT 'it''s no DELETE WHERE 1'",
  'ALTER TABLE orders MODIFY COMMENT $x$ DROP PARTITION $x$',
  "ALTER TABLE orders MOVE PARTITION 1 TO DISK 'cold'",
  'OPTIMIZE TABLE orders -- TRUNCATE orders',
])('%j removes none', (statement) => {
  expect(erasure(statement)).toBe('none');
});

test('a name may be a keyword, hold a quote, or lie outside the default database', () => {
  expect(erasure('alter table part drop part 1', 'part')).toBe('some');
  expect(erasure('alter table other drop part 1', 'part')).toBe('none');
  expect(erasure('TRUNCATE `a\\`b`', 'a`b')).toBe('all');
  expect(erasure('TRUNCATE "a""b"', 'a"b')).toBe('all');
  expect(erasure('TRUNCATE orders', 'orders', 'default')).toBe('none');
});
