import type { Alteration } from './alter.js';
import { DELETED, SOURCE_KEY, VERSION } from '../column-names.js';
import { writeNote } from '../../sql/comments.js';
import { identifier, literal, qualified, displayName, type TableName } from '../../sql/quote.js';
import { type Column, columnNamed, deduplicates, type Table } from '../../sql/catalog.js';

export function onCluster(cluster: string | undefined): string {
  return cluster === undefined ? '' : ` ON CLUSTER ${identifier(cluster)}`;
}

function commentOf({ metadata: note, comment = '' }: Column): string {
  return literal(note ? writeNote(note) : comment);
}

function declaration(column: Column): string {
  const { name, type, defaultKind, defaultExpression, metadata: note } = column;
  return [identifier(name), type, defaultKind, defaultExpression, note && `COMMENT ${commentOf(column)}`]
    .filter(Boolean)
    .join(' ');
}

export function createDatabase({ database }: TableName, cluster: string | undefined): string {
  return `CREATE DATABASE IF NOT EXISTS ${identifier(database)}${onCluster(cluster)}`;
}

export function createTable(table: Table, cluster: string | undefined): string {
  const columns = table.columns.map((column) => `  ${declaration(column)}`).join(',\n');
  return `CREATE TABLE IF NOT EXISTS ${qualified(table)}${onCluster(cluster)} (\n${columns}\n)\nENGINE = ${table.definition}\nCOMMENT ${literal(table.comment)}`;
}

/** One statement, so that it happens whole or not at all. A column can join the order only as it is added. */
export function alterTable(
  table: Table,
  alterations: readonly Alteration[],
  cluster: string | undefined,
): string {
  const commands = alterations.map(({ action, column }) => {
    if (action === 'add') return `ADD COLUMN IF NOT EXISTS ${declaration(column)}`;
    return action === 'widen'
      ? `MODIFY COLUMN ${declaration(column)}`
      : `COMMENT COLUMN ${identifier(column.name)} ${commentOf(column)}`;
  });
  const keys = alterations.filter(({ action, column }) => action === 'add' && column.inSortingKey);
  if (keys.length > 0)
    commands.push(
      `MODIFY ORDER BY (${[table.sortingKey, ...keys.map(({ column }) => identifier(column.name))].join(', ')})`,
    );
  return `ALTER TABLE ${qualified(table)}${onCluster(cluster)}\n  ${commands.join(',\n  ')}`;
}

export function viewComment(table: TableName): string {
  return writeNote({ viewOf: displayName(table) });
}

export function viewColumns(table: Table): Column[] {
  return table.columns.filter(
    ({ name, defaultKind }) => ![VERSION, DELETED, SOURCE_KEY].includes(name) && defaultKind !== 'EPHEMERAL',
  );
}

/** A view's columns are fixed when it is made, so it is made again whenever the table's change. */
export function createView(view: TableName, table: Table, cluster: string | undefined): string {
  const columns = viewColumns(table)
    .map(({ name }) => identifier(name))
    .join(', ');
  const rows = `${qualified(table)}${deduplicates(table) ? ' FINAL' : ''}${columnNamed(table, DELETED) ? ` WHERE NOT ${DELETED}` : ''}`;
  return `CREATE OR REPLACE VIEW ${qualified(view)}${onCluster(cluster)}\nAS (SELECT ${columns} FROM ${rows})\nCOMMENT ${literal(viewComment(table))}`;
}
