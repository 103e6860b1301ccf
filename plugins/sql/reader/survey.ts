import type { Finding, Survey, SurveyRequest } from '../../../src/plugin/index.js';
import {
  COUNT_LIMIT,
  type CursorLimits,
  type CursorStats,
  missingIndexFinding,
  surveyCursor,
} from '../../common/read/survey.js';
import { Cursor } from './cursor.js';
import type { Source } from './source.js';

async function fetchStats(
  source: Source,
  cursor: Cursor,
  { ceiling, future }: CursorLimits,
): Promise<CursorStats> {
  const { column, sql } = cursor;
  const count = (condition: string): Promise<number> =>
    source.count({ conditions: [condition], isUnfiltered: true }, COUNT_LIMIT);
  const isFinite = 'hasSpecials' in column.type ? `${sql} < 1e308` : `${sql} IS NOT NULL`;
  const conditions = [ceiling === undefined ? isFinite : cursor.compare('<=', ceiling)];
  const order = [`${sql} DESC`];
  const greatest = await source.fetchRow({ columns: [column], conditions, order, isUnfiltered: true });
  return {
    bound: cursor.decode(greatest?.[0] ?? null),
    missing: column.isNullable ? await count(`${column.sql} IS NULL`) : 0,
    ahead: future === undefined ? 0 : await count(cursor.compare('>', future)),
    hasValueUpToFuture: async () => (await count(cursor.compare('<=', future!))) > 0,
  };
}

function explainMissingIndex({ relation, dialect, key }: Source, { column }: Cursor): Finding {
  const columns = [...new Set([column.name, ...key])].map(dialect.quote);
  const canBeIndexed = !column.isComputed && column.type.kind !== 'text';
  const cause = canBeIndexed
    ? `No index starts with ${column.name}`
    : `No index orders ${column.name} as a cursor is ordered`;
  const fix = canBeIndexed
    ? `Create an index on (${columns.join(', ')}).`
    : 'If it is large, use a column that holds a time or a number.';
  return missingIndexFinding(cause, relation.name, fix);
}

export async function survey(source: Source, request: SurveyRequest): Promise<Survey> {
  const { server, dialect, options } = source;
  const cursor = new Cursor(source, request.field);
  const result = await surveyCursor(request, {
    type: cursor.type,
    format: cursor.format,
    clock: Math.floor((await server.number(`SELECT ${dialect.clock}`)) * 1000),
    isWholeDays: cursor.column.type.kind === 'date',
    fetchStats: (limits) => fetchStats(source, cursor, limits),
  });
  if (!cursor.isIndexed && options.query === undefined)
    result.findings.unshift(explainMissingIndex(source, cursor));
  return result;
}
