import assert from 'node:assert/strict';
import type { Dataset } from './dataset.js';
import type { Rig } from './rig.js';
import type { Shape } from './shapes.js';

/** Where every contender writes. */
export const TABLE = 'copy';

export const columnNames = ({ columns }: Shape) => columns.map(({ name }) => name).join(', ');

/** The table that Tidemark would make, for the contenders that make none. */
export async function createTable({ sql }: Rig, { columns }: Shape) {
  await sql(`
    CREATE TABLE ${TABLE} (
      ${columns.map(({ name, type }) => `${name} ${type}`).join(', ')},
      _version UInt64,
      _deleted UInt8
    ) ENGINE = ReplacingMergeTree(_version, _deleted) ORDER BY _id`);
}

/** Also ends the table's merges, which would count against whatever is measured next. */
export async function dropTable({ sql }: Rig, table = TABLE) {
  await sql(`DROP TABLE IF EXISTS ${table} SYNC`);
  // With the copy of its state, the next job for this table would be refused.
  const [state] = await sql('EXISTS TABLE _tidemark');
  if (state!.result)
    await sql(`ALTER TABLE _tidemark DELETE WHERE target = '${table}' SETTINGS mutations_sync = 1`);
}

/** Finishes the merges that a load leaves behind, for a table that has to stay. */
export async function settleTable({ sql }: Rig, table = TABLE) {
  await sql(`OPTIMIZE TABLE ${table} FINAL`);
}

export async function checkRowCount({ sql }: Rig, { size }: Dataset) {
  const [result] = await sql(`SELECT count() AS rows FROM ${TABLE} FINAL`);
  assert.equal(result!.rows, size, `The table has ${result!.rows} rows for ${size} documents.`);
}

/** Sums a hash of every value, so the order of the rows does not matter. */
export async function checksum({ sql }: Rig, { columns }: Shape, table = TABLE) {
  // The casts level the types of an inferred table. Outside a tuple, one null would make the whole hash null.
  const values = columns.map(({ name, type }) => `CAST(${name} AS ${type})`).join(', ');
  const [result] = await sql(`SELECT hex(sum(cityHash64(tuple(${values})))) AS sum FROM ${table} FINAL`);
  return result!.sum as string;
}

export async function tableBytes({ sql }: Rig, table: string, database = 'default') {
  const [result] = await sql(
    `SELECT total_bytes FROM system.tables WHERE database = '${database}' AND name = '${table}'`,
  );
  return result!.total_bytes as number;
}
