import { expect } from 'vitest';
import { Batch, type Field } from '../../../src/plugin/index.js';
import type { SqlDatabase } from '../../support/sql.js';
import { destinationOf, readAll, readerOf, rowsOf } from './direct.js';

/** A column's type, a value in SQL, the field that it makes, and the value as it travels. */
export type TypeCase = [type: string, literal: string, field: Omit<Field, 'name'>, value: unknown];

/** Reads one row of all cases and one of NULLs, and writes both to a like table and to a created one. */
export async function roundTrip(db: SqlDatabase, cases: TypeCase[], writerOptions: object = {}) {
  const columns = cases.map(([type], index) => `c${index} ${type} NULL`).join(', ');
  await db.sql(`CREATE TABLE origin (id INT PRIMARY KEY, ${columns}); CREATE TABLE alike (id INT PRIMARY KEY, ${columns});
    INSERT INTO origin VALUES (1, ${cases.map(([, literal]) => literal).join(', ')}); INSERT INTO origin (id) VALUES (2)`);
  const reader = readerOf(db, { tables: ['*'] });
  const stream = await reader.describe('origin');
  const [batch] = await readAll(reader, 'origin');
  const labelled = (values: unknown[]) => values.map((value, at) => [cases[at]![0], value]);
  const valuesOf = (row: object) => labelled(Object.values(row).slice(1));

  expect(labelled(stream.schema!.slice(1))).toEqual(
    labelled(cases.map(([, , field], at) => ({ name: `c${at}`, ...field }))),
  );
  expect(valuesOf(batch!.row(0))).toEqual(
    labelled(
      Object.values(Batch.from([cases.map(([, , , value]) => value)].map((list) => ({ ...list }))).row(0)),
    ),
  );
  expect(valuesOf(batch!.row(1))).toEqual(labelled(cases.map(() => null)));

  for (const table of ['alike', 'created']) {
    const { rejections, converted } = await (
      await destinationOf(db, { table, ...writerOptions }, { stream })
    ).write(batch!);
    expect({ table, rejections, converted }).toEqual({ table, rejections: [], converted: {} });
  }
  expect(await db.sql('SELECT * FROM alike ORDER BY id')).toEqual(
    await db.sql('SELECT * FROM origin ORDER BY id'),
  );
  expect(rowsOf(await readAll(reader, 'alike'))).toEqual([...batch!.rows()]);

  // A created table has its own types, so what it holds is compared after a way back.
  await db.sql('DELETE FROM alike');
  const back = await destinationOf(
    db,
    { table: 'alike', ...writerOptions },
    { stream: await reader.describe('created') },
  );
  expect((await back.write((await readAll(reader, 'created'))[0]!)).rejections).toEqual([]);
  expect(rowsOf(await readAll(reader, 'alike'))).toEqual([...batch!.rows()]);
}
