import { serialize } from 'bson';
import { expect, test } from 'vitest';
import { isCopyNewer } from '../../../src/state/copy/compare.js';
import { machineId, otherLiveHolder } from '../../../src/state/copy/holder.js';
import { differsOnlyInProgress } from '../../../src/state/copy/progress.js';
import { publicReject } from '../../../src/state/copy/rejects.js';
import { publicState } from '../../../src/state/copy/withhold.js';
import { EMPTY_STATE } from '../../../src/state/schema.js';

const record = {
  node: 'reader',
  stream: 'orders',
  author: 'b',
  generation: 7,
  newest: { number: 9, time: 100 },
};
const link = { seen: { orders: 'old' }, authors: ['a'], hasOwnChanges: false };

test.each([
  ['the file has no state', undefined, link, true],
  ['another host has written it, whatever the clocks say', { number: 50, time: 999 }, link, true],
  ['the file has seen that record', { number: 1, time: 1 }, { ...link, seen: { orders: 'b 9 7' } }, false],
  ['the record is from this file', { number: 9, time: 1 }, { ...link, authors: ['b'] }, false],
  [
    'the record is from a later state of this file',
    { number: 8, time: 1 },
    { ...link, authors: ['b'] },
    true,
  ],
  ['both have changed, and the file last', { number: 1, time: 101 }, { ...link, hasOwnChanges: true }, false],
  ['both have changed, and the copy last', { number: 50, time: 99 }, { ...link, hasOwnChanges: true }, true],
])('whether the copy is newer if %s', (_, head, saved, expected) => {
  expect(isCopyNewer(record, head, saved)).toBe(expected);
});

const holder = {
  author: 'b',
  pid: process.pid,
  host: 'pod',
  machine: 'elsewhere',
  since: 1,
  timeout: 30,
  hasEnded: false,
};
/** No system gives out a process id this high. */
const NO_PROCESS = 2 ** 31 - 1;

test.each([
  ['has a recent heartbeat', {}, true],
  ['has a process id that this machine does not have', { pid: NO_PROCESS }, true],
  ['runs on this machine', { machine: machineId() }, true],
  ['has died on this machine', { machine: machineId(), pid: NO_PROCESS }, false],
  ['used this state file', { author: 'a' }, false],
  ['has ended', { hasEnded: true }, false],
  ['has an old heartbeat', { age: 31 }, false],
  ["wrote before the server's clock was set far back", { age: -31 }, false],
])('whether a holder that %s is alive', (_, change, expected) => {
  expect(
    otherLiveHolder({ holder: { record: { ...holder, ...change }, age: change.age ?? 10 } }, ['a']) !==
      undefined,
  ).toBe(expected);
});

const SECRET = 'ann@example.com';
const endpoint = { address: 'host', name: 'orders' };
const plan = (kind: string) => ({
  kind,
  plannedAt: 1,
  tasks: [{ range: { from: SECRET }, position: SECRET }],
});
const audit = {
  pacedUntil: 50,
  pass: { startedAt: 20, nextKey: SECRET, slices: [SECRET], position: SECRET },
  ranges: [{ from: SECRET }],
  droppedKeys: [SECRET],
  stepSamples: { first: { [SECRET]: SECRET } },
};
const state = {
  ...EMPTY_STATE,
  watermark: 'cursor-9',
  identity: { source: endpoint, filter: SECRET, cursor: null, initial: 'cursor-1' },
  destinations: [{ endpoint, mapping: '', populated: true, refilledAt: 'cursor-5', audit }],
};
const OPEN = {
  keyFields: ['_id'],
  unreadableHasKey: true,
  deliversCursor: true,
  showsPositions: true,
  showsAllValues: true,
};
const KEY_HIDDEN = { ...OPEN, keyFields: [], showsPositions: false, showsAllValues: false };

test.each([
  ['incremental', 'cursor-9'],
  ['backfill', 'cursor-9'],
  ['full', null],
])('with a hidden key, an unfinished %s run leaves no key, and the watermark %s', (kind, watermark) => {
  const shown = publicState({ ...state, plans: [plan(kind)] }, KEY_HIDDEN);
  expect(JSON.stringify(shown)).not.toContain(SECRET);
  expect(shown).toMatchObject({ watermark, plans: [], destinations: [{ audit: { pacedUntil: 20 } }] });
});

test('a hidden cursor leaves none of its values, and withholding twice changes nothing more', () => {
  const disclosure = { ...KEY_HIDDEN, deliversCursor: false };
  const shown = publicState(state, disclosure);
  expect(JSON.stringify(shown)).not.toContain('cursor-');
  expect(shown.partlyLoaded).toBe(true);
  expect(publicState(shown, disclosure)).toEqual(shown);
});

test('plugin state is not used without the plan that it has counted', () => {
  const shown = publicState({ ...state, hasPluginState: true, plans: [plan('incremental')] }, KEY_HIDDEN);
  expect([shown.hasPluginState, shown.lacksPluginState]).toEqual([undefined, true]);
});

test('a reject is copied without its reason, and not at all if its key is a whole document', () => {
  const reject = (key: object) => ({
    key: Buffer.from(serialize(key)).toString('base64'),
    digest: 'd',
    field: `contacts.${SECRET}`,
    reason: SECRET,
    summary: 'it does not fit',
  });
  expect(publicReject(reject({ _id: 1 }), OPEN)).toMatchObject({ field: '***', summary: 'it does not fit' });
  expect(JSON.stringify(publicReject(reject({ _id: 1 }), OPEN))).not.toContain(SECRET);
  expect(publicReject(reject({ _id: 1 }), { ...OPEN, showsAllValues: false })!.digest).toBe('withheld');
  expect(publicReject(reject({ email: SECRET }), OPEN)).toBeUndefined();
});

test.each([
  [{ watermark: 'cursor-10', syncedThrough: 5, inFlight: true, plans: [plan('incremental')] }, true],
  [{ plans: [plan('full')] }, false],
  [{ watermark: null }, false],
  [{ loadCycle: { copied: false, done: [] } }, false],
  [{ reconcilePending: true }, false],
  [{ destinations: [{ ...state.destinations[0], audit: { ...audit, damage: 'lost-rows' } }] }, false],
  [{ destinations: [{ ...state.destinations[0], purge: { rules: [] } }] }, false],
])('whether %j is mere progress', (change, expected) => {
  expect(differsOnlyInProgress(state, { ...state, ...change })).toBe(expected);
});
