import { expect, test } from 'vitest';
import { type CursorStats, surveyCursor } from '../../../../plugins/common/read/survey.js';
import { dateCursor, type SurveyRequest } from '../../../../src/plugin/index.js';

const REQUEST: SurveyRequest = { field: 'at', ceiling: (_, time) => dateCursor(time) };
const EMPTY: CursorStats = { bound: undefined, missing: 0, ahead: 0, hasValueUpToFuture: () => false };
const bound = dateCursor(1);

test.each<[string, Partial<CursorStats>, string[]]>([
  ['no rows', {}, []],
  ['only usable values', { bound }, []],
  ['some rows without a value', { bound, missing: 1 }, ['warning cursor-missing']],
  ['no value at all', { missing: 1 }, ['fatal cursor-missing']],
  ['some values in the future', { bound, ahead: 1 }, ['warning cursor-future']],
  ['all values in the future', { missing: 1, ahead: 1 }, ['fatal cursor-future']],
  ['a value within the tolerance', { ahead: 1, hasValueUpToFuture: () => true }, ['warning cursor-future']],
])('the findings for %s', async (_, stats, expected) => {
  const fetchStats = async () => ({ ...EMPTY, ...stats });

  const { findings } = await surveyCursor(REQUEST, { type: 'date', clock: 5, fetchStats });

  expect(findings.map(({ level, rule }) => `${level} ${rule}`)).toEqual(expected);
});
