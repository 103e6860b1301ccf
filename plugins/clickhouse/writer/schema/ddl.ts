// Formats the statements that create and alter a table.
import { formatComment } from '../../../common/write/created-tables.js';
import type { Column, Table } from '../../sql/catalog.js';
import { identifier, literal, onCluster, qualified, type TableName } from '../../sql/quote.js';
import { Target } from '../target.js';
import type { Alteration } from './alteration.js';
import { codecOf } from './codecs.js';

function commentLiteral({ metadata, comment = '' }: Column): string {
  return literal(metadata ? formatComment(metadata) : comment);
}

export function declaration(column: Column): string {
  const { name, type, defaultKind, defaultExpression, metadata } = column;
  const comment = (metadata ?? column.comment) && `COMMENT ${commentLiteral(column)}`;
  return [identifier(name), type, defaultKind, defaultExpression, comment].filter(Boolean).join(' ');
}

function newDeclaration(column: Column, table: Table, target: Target): string {
  const codec = codecOf(column, table, target);
  return codec ? `${declaration(column)} CODEC(${codec})` : declaration(column);
}

/** Empty if the database exists. On a cluster, another server may still lack it. */
export async function databaseStatements({
  server,
  options: { cluster },
}: Pick<Target, 'server' | 'options'>): Promise<string[]> {
  const query = `SELECT 1 FROM system.databases WHERE name = ${literal(server.database)}`;
  if (!cluster && (await server.rows(query)).length > 0) return [];
  return [`CREATE DATABASE IF NOT EXISTS ${identifier(server.database)}${onCluster(cluster)}`];
}

export function createTable(table: Table, target: Target): string {
  const { cluster } = target.options;
  const columns = table.columns.map((column) => `  ${newDeclaration(column, table, target)}`).join(',\n');
  return `CREATE TABLE IF NOT EXISTS ${qualified(table)}${onCluster(cluster)} (\n${columns}\n)\nENGINE = ${table.definition}\nCOMMENT ${literal(table.comment)}`;
}

/** A replaced row may hold what a job has come to hide, so the table merges all its parts when it is left alone. */
export function createStateTable(table: TableName, { cluster }: Target['options']): string {
  return `CREATE TABLE IF NOT EXISTS ${qualified(table)}${onCluster(cluster)} (
  job String,
  target String,
  kind LowCardinality(String),
  name String,
  version UInt128,
  written_at DateTime64(3, 'UTC') DEFAULT now64(3),
  synced_through Nullable(DateTime64(3, 'UTC')),
  value String CODEC(ZSTD)
)
ENGINE = ${cluster ? 'Replicated' : ''}ReplacingMergeTree(version)
ORDER BY (job, target, kind, name)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_age_to_force_merge_seconds = 60
COMMENT 'Tidemark keeps a copy of the state of its jobs here.'`;
}

/** The statements for the alterations: one for all, after one for the columns that pass through another type. */
export function alterStatements(table: Table, alterations: Alteration[], target: Target): string[] {
  const first = alterations.flatMap(({ through }): Alteration[] =>
    through ? [{ action: 'widen', column: through }] : [],
  );
  return [first, alterations].flatMap((each) => (each.length > 0 ? alterTable(table, each, target) : []));
}

/** It is one statement, so that it is atomic, and because a column can join the sorting key only as it is added. */
export function alterTable(
  table: Table,
  alterations: readonly Alteration[],
  target: Target,
  furtherCommands: string[] = [],
): string {
  const commands = alterations.map(({ action, column }) => {
    if (action === 'add') return `ADD COLUMN IF NOT EXISTS ${newDeclaration(column, table, target)}`;
    if (action === 'widen') return `MODIFY COLUMN ${declaration(column)}`;
    return `COMMENT COLUMN ${identifier(column.name)} ${commentLiteral(column)}`;
  });
  const keys = alterations
    .filter(({ action, column }) => action === 'add' && column.inSortingKey)
    .map(({ column }) => identifier(column.name));
  if (keys.length > 0) commands.push(`MODIFY ORDER BY (${[table.sortingKey, ...keys].join(', ')})`);
  commands.push(...furtherCommands);
  return `ALTER TABLE ${qualified(table)}${onCluster(target.options.cluster)}\n  ${commands.join(',\n  ')}`;
}
