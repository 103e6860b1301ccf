import { expect, test } from 'vitest';
import { judgeHealth } from '../../src/web/health.js';

const NOW = Date.UTC(2026, 0, 5, 9);
const ago = (minutes) => new Date(NOW - minutes * 60_000).toISOString();

const stream = (minutes, more = {}) => ({
  retired: false,
  syncedThrough: minutes === null ? null : ago(minutes),
  rejects: { unresolved: 0 },
  ...more,
});
const synced = (minutes) => ({ streams: [stream(minutes)] });
const runningFor = (minutes) => ({ running: { since: ago(minutes) }, runs: [{ status: 'running' }] });
const NEVER = { streams: [stream(null)], syncedThrough: null };
const FAILED = { failures: 1, error: 'No route.' };
const REJECTS = { streams: [stream(1, { rejects: { unresolved: 2 } })] };

/** Of a job that runs every five minutes, and last succeeded a minute ago. */
const verdict = (changes) =>
  judgeHealth(
    {
      ...synced(1),
      syncedThrough: ago(1),
      intervalSeconds: 300,
      nextRun: ago(-4),
      runs: [{ status: 'succeeded' }],
      running: null,
      paused: null,
      failures: 0,
      error: null,
      stateError: null,
      fileProblem: null,
      damage: [],
      ...changes,
    },
    NOW,
  );

test.each([
  ['on time', 'healthy', {}],
  ['with an old watermark', 'healthy', { streams: [stream(1, { watermarkAge: 1e7 })] }],
  ['whose cron rests for the night', 'healthy', { ...synced(600), nextRun: ago(-300) }],
  ['that starts after that night', 'running', { ...synced(900), ...runningFor(0.5) }],
  ['in a first load of hours', 'running', { ...NEVER, ...runningFor(300) }],
  ['before its first run', 'new', { ...NEVER, runs: [] }],
  ['in a slow run, within two ticks and a minute', 'running', { ...synced(11), ...runningFor(6) }],
  ['in a slow run, beyond that', 'late', { ...synced(11.1), ...runningFor(6) }],
  ['that does not get its turn', 'late', { ...synced(20), nextRun: ago(15) }],
  ['whose runs are cancelled', 'late', { ...synced(20), runs: [{ status: 'cancelled' }] }],
  ['with one stale stream', 'late', { streams: [stream(1), stream(20)], ...runningFor(2) }],
  [
    'with a retired one',
    'running',
    { streams: [stream(1), stream(20, { retired: true })], ...runningFor(2) },
  ],
  ['whose failure is not in the history', 'failing', FAILED],
  ['that is being retried', 'failing', { ...FAILED, ...synced(20), ...runningFor(2) }],
  ['that failed before a restart', 'failing', { runs: [{ status: 'failed', error: 'No route.' }] }],
  ['whose process died', 'failing', { runs: [{ status: 'died' }] }],
  ['that was paused after failing', 'paused', { ...FAILED, paused: { reason: null } }],
  ['with rejects', 'warning', REJECTS],
  ['with rejects, while it runs', 'warning', { ...REJECTS, ...runningFor(0) }],
  ['with a broken file', 'warning', { fileProblem: 'Line 3.' }],
  ['with damaged state', 'warning', { damage: ['Revision 4 is damaged.'] }],
  ['with no readable state', 'unreadable', { ...FAILED, stateError: 'Not a database.' }],
])('a job %s is %s', (_, health, changes) => {
  expect(verdict(changes).health).toBe(health);
});

test('notices stand beside a worse health and its reason', () => {
  expect(verdict({ ...FAILED, ...REJECTS, fileProblem: 'Line 3.' })).toEqual({
    health: 'failing',
    reason: 'No route.',
    notices: [expect.stringContaining('Line 3.'), expect.stringContaining('2 documents rejected')],
  });
});
