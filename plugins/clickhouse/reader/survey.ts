import { applyRules, Batch, type Survey, type SurveyRequest, SyncError } from '../../../src/plugin/index.js';
import { BsonView, Walker } from '../../common/bson/view.js';
import { cursorValue } from '../../common/read/cursor-value.js';
import { countRules, type CursorForm, futureTolerance, timeCursorOf } from '../../common/read/survey.js';
import type { ClickHouseServer } from '../client/server.js';
import { compared } from './range.js';
import type { Relation } from './relation.js';
import { selectAll } from './select.js';
import { type Term, termOf } from './term.js';

/** Undefined if its values do not sort in a batch as they do on the server. */
function cursorOf({ type, field, asTextOf }: Term): CursorForm | undefined {
  const { precision = 0 } = field;
  if (['integer', 'decimal', 'float'].includes(type.kind))
    return precision <= 34 ? { type: 'number' } : undefined;
  return type.kind === 'string' && field.type === 'string' && !asTextOf ? { type: 'string' } : undefined;
}

/** Ignores `where`, so that a selective one holds nothing back. */
export async function survey(
  server: ClickHouseServer,
  relation: Relation,
  request: SurveyRequest,
): Promise<Survey> {
  const { field } = request;
  const term = relation.term(field, 'incremental.cursor');
  const cursor = timeCursorOf(term.field) ?? cursorOf(term);
  if (!cursor) {
    throw SyncError.refused(
      `The column ${field} of ${relation.name} cannot be a cursor.`,
      'Use a time, a String, or a number of at most 34 digits.',
    );
  }
  const { type, format } = cursor;
  if ((request.type ?? type) !== type) {
    throw SyncError.refused(
      `The cursor ${field} is a ${type}, but the job or its watermark takes it for a ${request.type!}.`,
      'Remove `type`, `unit` and `format` from `incremental`, or start again with `sync state reset`.',
    );
  }

  const [[now] = []] = await selectAll(server, [termOf('now', 'now64(3)', 'DateTime64(3)')], '');
  const clock = Number(now);
  const [ceiling, future] = [clock, clock + futureTolerance(term.field.type === 'date')].map((time) =>
    request.ceiling(type, time, format),
  );
  const usable = [
    `isNotNull(${term.sql})`,
    ...(term.type.kind === 'float' ? [`isFinite(${term.sql})`] : []),
    ...(ceiling === undefined ? [] : [compared(term, '<=', ceiling)]),
  ].join(' AND ');
  const count = (condition: string): Term =>
    termOf('count', `toInt64(countIf(ifNull(${condition}, 0)))`, 'Int64');
  const terms = [
    { ...term, sql: `maxIf(${term.sql}, ifNull(${usable}, 0))` },
    ...[
      usable,
      `isNull(${term.sql})`,
      future === undefined ? '0' : compared(term, '>', future),
      `isNotNull(${term.sql})`,
    ].map(count),
  ];
  const [[greatest, ...counts] = []] = await selectAll(server, terms, `FROM ${relation.stored}`);
  const [present = 0, missing = 0, ahead = 0, filled = 0] = counts.map(Number);

  const value = new Walker(new BsonView(Batch.from([{ greatest }]).bytes), 0);
  const bound = present > 0 && value.next() ? cursorValue(value, type) : undefined;
  return {
    clock,
    type,
    format,
    bound,
    findings: applyRules(countRules('row'), {
      field,
      missing,
      ahead,
      bound,
      isAllAhead: ahead > 0 && ahead === filled,
    }),
  };
}
