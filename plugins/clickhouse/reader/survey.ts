import { type CursorType, type Survey, type SurveyRequest, SyncError } from '../../../src/plugin/index.js';
import { DECIMAL128_DIGITS } from '../../common/bson/decimal.js';
import { encodeValue } from '../../common/bson/elements.js';
import { cursorValue, toBson } from '../../common/read/cursor-value.js';
import {
  type CursorForm,
  type CursorLimits,
  type CursorStats,
  surveyCursor,
  timeCursorForm,
} from '../../common/read/survey.js';
import { isNumber } from '../sql/types.js';
import type { Relation } from './relation.js';
import { selectAll } from './select.js';
import { compare, createTerm, type Term } from './term.js';

/** Undefined if the term's values would not sort in a batch as they do on the server. */
function cursorForm({ type, field, unsupportedType }: Term): CursorForm | undefined {
  if (isNumber(type)) return (field.precision ?? 0) <= DECIMAL128_DIGITS ? { type: 'number' } : undefined;
  const isText = type.kind === 'string' && field.type === 'string' && !unsupportedType;
  return isText ? { type: 'string' } : timeCursorForm(field);
}

/** One scan of the column gives all figures. */
async function fetchStats(
  { server, stored }: Relation,
  term: Term,
  type: CursorType,
  { ceiling, future }: CursorLimits,
): Promise<CursorStats> {
  const isFilled = `isNotNull(${term.sql})`;
  const isUsable = [
    isFilled,
    ...(term.type.kind === 'float' ? [`isFinite(${term.sql})`] : []),
    ...(ceiling === undefined ? [] : [compare(term, '<=', toBson(ceiling))]),
  ].join(' AND ');
  const isAhead = future === undefined ? '0' : compare(term, '>', toBson(future));
  const count = (condition: string): Term =>
    createTerm('count', `toInt64(countIf(ifNull(${condition}, 0)))`, 'Int64');
  const terms = [
    { ...term, sql: `maxIf(${term.sql}, ifNull(${isUsable}, 0))` },
    ...[isUsable, `isNull(${term.sql})`, isAhead, isFilled].map(count),
  ];
  const [[greatest, ...counts] = []] = await selectAll(server, terms, `FROM ${stored}`);
  const [usable = 0, missing = 0, ahead = 0, filled = 0] = counts.map(Number);

  const bound = usable > 0 ? cursorValue(encodeValue(greatest), type) : undefined;
  return { bound, missing, ahead, hasValueUpToFuture: () => filled > ahead };
}

export async function survey(relation: Relation, request: SurveyRequest): Promise<Survey> {
  const { field } = request;
  const term = relation.term(field, 'incremental.cursor');
  const form = cursorForm(term);
  if (!form) {
    throw SyncError.refused(
      `The column ${field} of ${relation.name} cannot be a cursor.`,
      'Use a time, a String, or a number of at most 34 digits.',
    );
  }
  if (request.type && request.type !== form.type) {
    throw SyncError.refused(
      `The cursor ${field} is a ${form.type}, but the job or its watermark takes it for a ${request.type}.`,
      'Remove `type`, `unit` and `format` from `incremental`, or start again with `sync state reset`.',
    );
  }
  const [[now] = []] = await selectAll(relation.server, [createTerm('now', 'now64(3)', 'DateTime64(3)')], '');
  return surveyCursor(request, {
    ...form,
    clock: Number(now),
    isWholeDays: term.field.type === 'date',
    fetchStats: (limits) => fetchStats(relation, term, form.type, limits),
  });
}
