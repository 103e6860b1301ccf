import fc from 'fast-check';
import { expect, test } from 'vitest';
import { joinNeighbours } from '../../../src/engine/audit/narrow.js';
import {
  afterStep,
  documentsAffordable,
  documentsDue,
  isCheckDue,
  MAX_STEP,
  MIN_STEP,
  nextCheck,
  shortfall,
  startOfRun,
} from '../../../src/engine/audit/pace.js';

const DAY = 86_400_000;
const DEFAULTS = { every: DAY, budget: 0.05 };

/** Runs at each `interval` for two days. A step takes 30 ms, and 0.01 ms more for each document. */
function simulate(documents: number, interval: number, settings = DEFAULTS) {
  let pace = { documents, pacedUntil: 0, paidUntil: 0 };
  const total = { compared: 0, time: 0, longest: 0 };
  for (let now = interval; now <= 2 * DAY; now += interval) {
    const clock = { now, previousRun: now - interval, settings };
    pace = { ...pace, ...startOfRun(pace, clock) };
    const before = total.time;
    for (;;) {
      const size = Math.min(
        documentsDue(pace, clock),
        documentsAffordable(pace, clock) ?? MIN_STEP,
        MAX_STEP,
      );
      if (size === 0) break;
      const time = 30 + size / 100;
      pace = { ...pace, ...afterStep(pace, clock, { size, documents: size, time }) };
      total.compared += size;
      total.time += time;
    }
    total.longest = Math.max(total.longest, total.time - before);
  }
  return { ...total, needed: shortfall(pace, settings) };
}

test.each([1000, 60_000, 3_600_000, DAY])(
  'runs every %i ms cover ten million documents once a day',
  (interval) => {
    const { compared, time, needed } = simulate(10e6, interval);
    expect(compared / 10e6).toBeGreaterThanOrEqual(2);
    expect(compared / 10e6).toBeLessThan(2.3);
    expect(time).toBeLessThan(2 * DAY * 0.05);
    expect(needed).toBeUndefined();
  },
);

test('a budget that is too small is kept in every run, and the figures that are named would be enough', () => {
  const { time, longest, needed } = simulate(2e9, 300_000);
  // The last step may take longer than expected, and the next run would pay for that.
  expect(time).toBeLessThan(2 * DAY * 0.05 + 30);
  expect(longest).toBeLessThan(300_000 * 0.05 + 500);

  expect(simulate(2e9, 300_000, { ...DEFAULTS, budget: needed!.budget }).compared).toBeGreaterThan(2 * 2e9);
  expect(needed!.every).toBeCloseTo((DAY * needed!.budget) / 0.05, 0);
});

test('a clock that was set back delays the audit by no more than `every`', () => {
  const pace = { documents: 1e6, pacedUntil: 900 * DAY, paidUntil: 900 * DAY };
  expect(startOfRun(pace, { now: DAY, previousRun: 900 * DAY, settings: DEFAULTS })).toEqual({
    pacedUntil: DAY,
    paidUntil: 2 * DAY,
  });
  expect(isCheckDue(DAY, 900 * DAY, DEFAULTS)).toBe(true);
});

test('a sign that is slow to check waits until the budget has paid for it', () => {
  expect(nextCheck(0, 10, DEFAULTS)).toBeUndefined();
  const after = nextCheck(0, 5000, DEFAULTS);
  expect([isCheckDue(99_000, after, DEFAULTS), isCheckDue(100_000, after, DEFAULTS)]).toEqual([false, true]);
});

test('joined ranges are at most 64, start where the first did, and keep the sum of the differences', () => {
  const sum = (ranges: { difference: number }[]) =>
    ranges.reduce((total, each) => total + each.difference, 0);
  const part = fc.record({ keys: fc.nat(5000), difference: fc.integer({ min: -9, max: 9 }) });
  fc.assert(
    fc.property(fc.array(part, { minLength: 1, maxLength: 300, size: 'max' }), (parts) => {
      const ranges = parts.map((each, index) => ({ ...each, from: String(1000 + index) }));
      const joined = joinNeighbours(ranges);
      expect(joined.length).toBeLessThanOrEqual(64);
      expect([joined[0]!.from, sum(joined)]).toEqual(['1000', sum(ranges)]);
      expect(joined.map(({ from }) => from)).toEqual(joined.map(({ from }) => from).sort());
    }),
    { seed: 1 },
  );
});
