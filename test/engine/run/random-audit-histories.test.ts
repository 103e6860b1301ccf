import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AuditHistory, type Change, EVERY, type Reached } from './model/audit-history.js';
import { ORDINARY } from './model/engine.js';
import { forEachHistory } from './model/play.js';
import { IDS, LOOKBACK } from './model/world.js';

const choice = fc.nat(5);
const choices = fc.array(choice, { maxLength: 6 });
const id = fc.nat(IDS - 1);
const change = fc.constantFrom<Change>(
  ...(['silent', 'silent', 'removed', 'removed', 'restored', 'stamped'] as const),
  ...(['backdated', 'undated', 'poisoned'] as const),
);

const write = fc.record({ type: fc.constant('write'), id, change });
const losePartition = fc.record({ type: fc.constant('losePartition'), partition: fc.nat(1) });
const backup = fc.record({ type: fc.constantFrom('backUp', 'restoreBackup') });
const wait = fc.record({ type: fc.constant('wait'), time: fc.constantFrom(LOOKBACK, EVERY / 4, EVERY / 2) });
const steps = fc.record({ type: fc.constant('steps'), choices });
const outage = fc.record({ type: fc.constant('outage'), choice });
const finish = fc.record({ type: fc.constant('finish'), choice });
const interrupt = fc.record({ type: fc.constantFrom('crash', 'freeze', 'signal') });
const wake = fc.record({ type: fc.constant('wake'), choice, steps: fc.integer({ min: 1, max: 8 }) });

/**
 * A document changes, and an audit gets some way with it. It may change again, and the run ends or something befalls it.
 * After the next run, the requests that were left behind may arrive.
 */
const race = fc.record({
  type: fc.constant('race'),
  id,
  before: change,
  meanwhile: fc.option(change, { freq: 3 }),
  time: fc.constantFrom(EVERY / 4, EVERY / 2, EVERY),
  stage: fc.constantFrom('audit', 'repair'),
  choices: fc.oneof(fc.constant([]), choices),
  end: fc.oneof(finish, outage, interrupt),
  wakes: fc.boolean(),
});

/** A document is deleted, and is inserted again while its tombstone is on the way. */
const comeback = fc.record({
  type: fc.constant('comeback'),
  id,
  change: fc.constantFrom<Change>('restored', 'stamped', 'backdated'),
});

/** The run that comes to repair a document dies, and its insert never arrives, or only after a newer row. */
const lostRepair = fc.record({ type: fc.constant('lostRepair'), id, isOvertaken: fc.boolean() });

const event = fc.oneof(
  { arbitrary: comeback, weight: 1 },
  { arbitrary: lostRepair, weight: 3 },
  { arbitrary: write, weight: 8 },
  { arbitrary: race, weight: 5 },
  { arbitrary: losePartition, weight: 1 },
  { arbitrary: backup, weight: 1 },
  { arbitrary: wait, weight: 3 },
  { arbitrary: steps, weight: 4 },
  { arbitrary: outage, weight: 1 },
  { arbitrary: finish, weight: 3 },
  { arbitrary: interrupt, weight: 2 },
  { arbitrary: wake, weight: 2 },
);

type Event = typeof event extends fc.Arbitrary<infer Each> ? Each : never;

async function play(history: AuditHistory, event: Event): Promise<void> {
  switch (event.type) {
    case 'write':
      return history.change(event.id, event.change);
    case 'race':
      history.change(event.id, event.before);
      history.world.now += event.time;
      await history.stepInto(event.stage);
      await history.goOn(event.choices);
      if (event.meanwhile) history.change(event.id, event.meanwhile);
      await play(history, event.end);
      await history.finish(0, ORDINARY);
      return event.wakes ? history.wakeAll() : undefined;
    case 'comeback':
      history.change(event.id, 'removed');
      await history.runUntilRepair();
      history.change(event.id, event.change);
      return history.finish(0, ORDINARY);
    case 'lostRepair':
      history.change(event.id, 'backdated');
      await history.runUntilRepair();
      await history.interrupt('crash');
      if (!event.isOvertaken) return;
      history.change(event.id, 'stamped');
      await history.finish(0, ORDINARY);
      return history.wakeAll();
    case 'losePartition':
      return history.losePartition(event.partition);
    case 'backUp':
    case 'restoreBackup':
      return history[event.type]();
    case 'wait':
      return void (history.world.now += event.time);
    case 'steps':
      for (const each of event.choices) await history.step(each, 'pass', ORDINARY);
      return;
    case 'outage':
      return history.step(event.choice, 'fail', ORDINARY);
    case 'finish':
      return history.finish(event.choice, ORDINARY);
    case 'wake':
      return history.wake(event.choice, event.steps);
    default:
      return history.interrupt(event.type);
  }
}

const histories = fc.record({
  isPartitioned: fc.boolean(),
  showsSigns: fc.boolean(),
  events: fc.array(event, { maxLength: 20, size: 'max' }),
});

test.each([
  ['small', 'compared whole'],
  ['ranges', 'compared in key ranges'],
  ['pages', "compared by the reader's positions"],
] as const)('after any history, one pass heals a stream (%s) that is %s', async (stream) => {
  const reached: Reached = { savedPositions: 0, interruptedRepairs: 0, repaired: 0, deleted: 0 };

  await forEachHistory(histories, 40, async ({ events, ...layout }, store) => {
    const history = new AuditHistory(store, { stream, ...layout }, reached);
    Date.now = performance.now = () => history.world.now;
    await history.begin();
    for (const each of events) await play(history, each);

    await history.interrupt('freeze');
    await history.finish(0, ORDINARY);
    await history.wakeAll();
    await history.expectHealed();
  });

  expect(reached.savedPositions > 0).toBe(stream !== 'small');
  for (const name of ['interruptedRepairs', 'repaired', 'deleted'] as const)
    expect(reached[name], name).toBeGreaterThan(0);
});
