import fc from 'fast-check';
import { test } from 'vitest';
import { type Launch, ORDINARY } from './model/engine.js';
import { History } from './model/history.js';
import { forEachHistory } from './model/play.js';
import { IDS, LOOKBACK, POISON, TICK } from './model/world.js';

const DAY = 86_400_000;

const choice = fc.nat(5);
const launch: fc.Arbitrary<Launch> = fc.record({
  options: fc.constantFrom({}, {}, {}, {}, {}, { full: true }, { backfill: { from: '2025-01-01' } }),
  checkpointInterval: fc.constantFrom(0, 0, DAY),
});

const write = fc.record({
  type: fc.constant('write'),
  id: fc.nat(IDS - 1),
  value: fc.constantFrom(0, 1, 0, 1, POISON),
  // On time, late by up to exactly the lookback, dated ahead, or under the cursor value that it has.
  stamp: fc.constantFrom(0, 0, -TICK, -LOOKBACK, 2 * TICK, 1000 * DAY, undefined, undefined),
});
const wait = fc.record({ type: fc.constant('wait'), time: fc.constantFrom(TICK, LOOKBACK, 5 * LOOKBACK) });
const steps = fc.record({ type: fc.constant('steps'), choices: fc.array(choice, { maxLength: 6 }), launch });
const outage = fc.record({ type: fc.constant('outage'), choice });
const finish = fc.record({ type: fc.constant('finish'), choice, launch });
const interrupt = fc.record({ type: fc.constantFrom('crash', 'freeze', 'signal') });
const wake = fc.record({ type: fc.constant('wake'), choice, steps: fc.integer({ min: 1, max: 8 }) });
const clockBack = fc.record({ type: fc.constant('clockBack') });

/** Documents change, a run gets some way with them, something befalls it, and they change back. */
const thereAndBack = fc.record({
  type: fc.constant('thereAndBack'),
  meanwhile: fc.tuple(steps, fc.oneof(outage, interrupt, finish)),
});

/** Every document changes, over much longer than the lookback, so that no overlap makes up for a mistake. */
const backlog = fc.record({ type: fc.constant('backlog') });

const event = fc.oneof(
  { arbitrary: backlog, weight: 2 },
  { arbitrary: thereAndBack, weight: 2 },
  { arbitrary: write, weight: 10 },
  { arbitrary: steps, weight: 8 },
  { arbitrary: wait, weight: 2 },
  { arbitrary: outage, weight: 2 },
  { arbitrary: finish, weight: 3 },
  { arbitrary: interrupt, weight: 3 },
  { arbitrary: wake, weight: 2 },
  { arbitrary: clockBack, weight: 1 },
);

type Event = typeof event extends fc.Arbitrary<infer Each> ? Each : never;

async function play(history: History, event: Event): Promise<void> {
  switch (event.type) {
    case 'write':
      return history.write(event.id, event.value, event.stamp);
    case 'thereAndBack':
      await history.finish(0, ORDINARY);
      history.flipRecent();
      for (const each of event.meanwhile) await play(history, each);
      history.flipRecent();
      return history.finish(0, ORDINARY);
    case 'backlog':
      for (let id = 0; id < IDS; id++) {
        history.write(id, 0, 0);
        history.world.now += LOOKBACK;
      }
      return;
    case 'wait':
      return void (history.world.now += event.time);
    case 'clockBack':
      return void (history.hostLag += DAY);
    case 'steps':
      for (const each of event.choices) await history.step(each, 'pass', event.launch);
      return;
    case 'outage':
      return history.step(event.choice, 'fail', ORDINARY);
    case 'finish':
      return history.finish(event.choice, event.launch);
    case 'wake':
      return history.wake(event.choice, event.steps);
    default:
      return history.interrupt(event.type);
  }
}

test('no history of writes, outages, crashes and frozen processes loses a row or leaves one stale', async () => {
  await forEachHistory(fc.array(event, { maxLength: 60, size: 'max' }), 150, async (events, store) => {
    const history = new History(store);
    Date.now = () => history.world.now - history.hostLag;
    for (const each of events) await play(history, each);

    await history.interrupt('freeze');
    await history.finish(0, ORDINARY);
    await history.wakeAll();
    await history.expectExact();
  });
});
