import { expect, test } from 'vitest';
import { decidePurge } from '../../../../src/engine/inspect/old-rows/purge-decision.js';

const rules = ['hiding-changed'];
const calm = { rules, hasNewCause: false, isAllowed: false, unfinished: undefined, hasWatermark: true };
const loading = { rules, below: 7 };
const loaded = { ...loading, isLoaded: true as const };

test.each([
  ['no cause', { isAllowed: true }, false, undefined],
  ['a cause without permission', { hasNewCause: true }, false, undefined],
  ['a cause with permission', { hasNewCause: true, isAllowed: true }, true, { rules }],
  ['an interrupted load', { unfinished: loading, hasWatermark: false }, false, loading],
  ['a load that was cut short by a new watermark', { unfinished: loading }, true, { rules }],
  ['a finished load', { unfinished: loaded }, false, loaded],
  ['a new cause after a finished load', { unfinished: loaded, hasNewCause: true }, true, { rules }],
])('the decision for %s', (_, situation, startsPurge, purge) => {
  expect(decidePurge({ ...calm, ...situation })).toEqual({ startsPurge, purge });
});
