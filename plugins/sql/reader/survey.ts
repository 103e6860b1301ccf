import { applyRules, type Rule, type Survey, type SurveyRequest } from '../../../src/plugin/index.js';
import { COUNT_LIMIT, countRules, type CursorCounts, futureTolerance } from '../../common/read/survey.js';
import { Cursor } from './cursor.js';
import type { Source } from './source.js';

const RULES: Rule<CursorCounts & { source: Source; cursor: Cursor }>[] = [
  {
    rule: 'cursor-index',
    level: 'warning',
    test({ source: { relation, dialect, key, options }, cursor: { column, isIndexed } }) {
      if (isIndexed || options.query !== undefined) return undefined;
      const scans = `so every run scans all of ${relation.name}.`;
      if (column.isComputed || column.type.kind === 'text')
        return {
          message: `No index orders ${column.name} as a cursor is ordered, ${scans}`,
          fix: 'If it is large, use a column that holds a time or a number.',
        };
      const columns = [...new Set([column.name, ...key])].map((name) => dialect.quote(name));
      return {
        message: `No index starts with ${column.name}, ${scans}`,
        fix: `Create an index on (${columns.join(', ')}).`,
      };
    },
  },
  ...countRules('row'),
];

/** Ignores `where`, so that all of it comes from the index and a selective condition holds nothing back. */
export async function survey(source: Source, request: SurveyRequest): Promise<Survey> {
  const { server, dialect } = source;
  const cursor = new Cursor(source, request.field);
  const { type, format, column, sql } = cursor;
  const clock = Math.floor((await server.number(`SELECT ${dialect.clock}`)) * 1000);
  const count = (condition: string): Promise<number> =>
    source.count({ conditions: [condition], isUnfiltered: true }, COUNT_LIMIT);

  const ceiling = request.ceiling(type, clock, format);
  const finite = 'hasSpecials' in column.type ? `${sql} < 1e308` : `${sql} IS NOT NULL`;
  const [greatest] = await server.rows(
    source.select({
      columns: [column],
      conditions: [ceiling === undefined ? finite : cursor.compare('<=', ceiling)],
      order: [`${sql} DESC`],
      rest: 'LIMIT 1',
      isUnfiltered: true,
    }),
  );
  const future = request.ceiling(type, clock + futureTolerance(column.type.kind === 'date'), format);
  const missing = column.isNullable ? await count(`${column.sql} IS NULL`) : 0;
  const ahead = future === undefined ? 0 : await count(cursor.compare('>', future));
  const bound = cursor.valueOf(greatest?.[0] ?? null);
  const isAllAhead =
    future !== undefined &&
    bound === undefined &&
    ahead > 0 &&
    (await count(cursor.compare('<=', future))) === 0;
  const findings = applyRules(RULES, {
    source,
    cursor,
    field: column.name,
    missing,
    ahead,
    bound,
    isAllAhead,
  });
  return { clock, type, format, bound, findings };
}
