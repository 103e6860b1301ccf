import fc from 'fast-check';
import { test } from 'vitest';
import { type Launch, ORDINARY } from './model/engine.js';
import { History } from './model/history.js';
import { HOSTS, HostsHistory } from './model/hosts.js';
import { forEachHistory } from './model/play.js';
import { HOLDER_TIMEOUT, IDS, LOOKBACK, POISON, TICK } from './model/world.js';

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

const ON_ONE_HOST = [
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
];

/** The next process starts on another host, or on an empty disk. The running one dies, or goes on whenever it is woken. */
const move = fc.record({
  type: fc.constant('move'),
  host: fc.nat(HOSTS - 1),
  isWiped: fc.boolean(),
  running: fc.constantFrom('crash', 'freeze', 'freeze'),
  // Without a pause, the new process finds the heartbeat of the running one alive.
  pause: fc.constantFrom(0, 0, HOLDER_TIMEOUT + TICK),
  clockChange: fc.constantFrom(0, 0, DAY, -DAY),
});
const heartbeat = fc.record({ type: fc.constant('heartbeat') });

/** Two hosts run at once, and take turns request by request. */
const race = fc.record({
  type: fc.constant('race'),
  lead: steps,
  host: fc.nat(HOSTS - 1),
  turns: fc.array(fc.constantFrom('first', 'first', 'second', 'second', 'flip'), {
    minLength: 10,
    maxLength: 40,
  }),
});

const ON_MANY_HOSTS = [
  ...ON_ONE_HOST,
  { arbitrary: move, weight: 6 },
  { arbitrary: heartbeat, weight: 2 },
  { arbitrary: race, weight: 3 },
];

type Event = (typeof ON_MANY_HOSTS)[number]['arbitrary'] extends fc.Arbitrary<infer Each> ? Each : never;

const historiesOf = (events: typeof ON_MANY_HOSTS) =>
  fc.array(fc.oneof(...events), { maxLength: 60, size: 'max' });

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
    case 'move':
      await history.interrupt(event.running);
      history.world.now += event.pause;
      history.hostLag += event.clockChange;
      return (history as HostsHistory).moveTo(event.host, event.isWiped);
    case 'heartbeat':
      return (history as HostsHistory).letHeartbeatsFire();
    case 'race':
      history.flipRecent();
      await play(history, event.lead);
      await history.interrupt('freeze');
      await (history as HostsHistory).moveTo(event.host, false);
      for (const turn of event.turns) {
        if (turn === 'flip') history.flipRecent();
        else await (turn === 'first' ? history.wakeLatest() : history.step(0, 'pass', ORDINARY));
      }
      return;
    default:
      return history.interrupt(event.type);
  }
}

test('no history of writes, outages, crashes and frozen processes loses a row or leaves one stale', async () => {
  await forEachHistory(historiesOf(ON_ONE_HOST), 150, async (events, store) => {
    const history = new History(store);
    Date.now = () => history.world.now - history.hostLag;
    for (const each of events) await play(history, each);

    await history.interrupt('freeze');
    await history.finish(0, ORDINARY);
    await history.wakeAll();
    await history.expectExact();
  });
});

test('nor does one in which disks are wiped, and other hosts start at any instant', async () => {
  await forEachHistory(historiesOf(ON_MANY_HOSTS), 100, async (events, store, newStore) => {
    const history = new HostsHistory(store, newStore);
    Date.now = () => history.world.now - history.hostLag;
    for (const each of events) await play(history, each);

    await history.interrupt('freeze');
    history.world.now += HOLDER_TIMEOUT + TICK;
    await history.moveTo(0, true);
    await history.finish(0, ORDINARY);
    await history.wakeAll();
    await history.expectExact();
  });
});

/** Random histories seldom find the few turns at which two hosts can hurt each other, so this one aims at them. */
test('nor does a host whose clock is ahead, however its requests fall between those of the host that outlives it', async () => {
  const turns = fc.record({
    first: fc.oneof(fc.nat(8), fc.integer({ min: 9, max: 40 })),
    second: fc.nat(9),
    firstAgain: fc.constantFrom(0, 8, 12, 16),
  });
  await forEachHistory(turns, 150, async ({ first, second, firstAgain }, store, newStore) => {
    const history = new HostsHistory(store, newStore);
    Date.now = () => history.world.now - history.hostLag;
    const changeFrom = (firstId: number, value: number) => {
      for (let id = firstId; id < IDS; id++) history.write(id, value, 0);
    };
    const takeSteps = async (count: number) => {
      for (let step = 0; step < count; step++) {
        history.world.now += TICK / 10;
        await history.step(0, 'pass', ORDINARY);
      }
    };
    await play(history, { type: 'backlog' });
    await history.finish(0, ORDINARY);
    await play(history, { type: 'backlog' });
    // These go to the plan's last task, which has a later generation than the others.
    changeFrom(IDS / 2, 1);

    await takeSteps(first);
    await history.interrupt('freeze');
    await history.moveTo(1, true);
    history.hostLag = DAY;
    await takeSteps(second);
    history.hostLag = 0;
    // The first host is never woken again, so it cannot repair what it has left.
    await history.wake(2, firstAgain);
    history.hostLag = DAY;
    changeFrom(0, 0);

    for (let run = 0; run < 2; run++) {
      history.world.now += HOLDER_TIMEOUT + TICK;
      await history.finish(0, ORDINARY);
    }
    await history.expectExact();
  });
});
