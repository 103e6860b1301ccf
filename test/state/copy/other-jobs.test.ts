// Two jobs divide one collection by their steps. In one table, each would delete the other's rows.
import { expect, test } from 'vitest';
import { put } from '../../engine/task/graph-steps.js';
import { scenario } from '../../support/index.js';
import { dated, ids, range, refusal, seed, succeed } from '../../support/steps.js';
import { on, resultOn } from './hosts.js';

const REFUSED = 'The job part0 also writes';

async function divided() {
  const s = await scenario();
  await seed(s, dated(range(4)));
  function part(n: number, table?: string) {
    put(s, `part${n}.mjs`, `export default (doc) => (doc._id % 2 === ${n} ? doc : null);`);
    const transform = [{ use: 'script', file: `part${n}.mjs` }];
    return s.job({ transform, writer: { table }, deletes: { hard: 'mirror' } }, `jobs/part${n}.yaml`);
  }
  return { s, part };
}

test("a job that would delete another job's rows is refused although the two share no disk", async () => {
  const { s, part } = await divided();
  await succeed(s, part(0), ...on(s, 'a'));
  expect(await refusal(s, part(1), ...on(s, 'b'))).toContain(REFUSED);
  expect(await ids(s)).toEqual([0, 2]);

  // Host a still has the state from before the reset.
  await resultOn(s, 'c', 'state reset', part(0), '--yes');
  await succeed(s, part(1), ...on(s, 'a'));
});

test('a reset that is only in the state file counts on that host', async () => {
  const { s, part } = await divided();
  await succeed(s, part(0), ...on(s, 'a'));
  expect(await refusal(s, part(1), ...on(s, 'a'))).toContain('run `sync state reset` for it');

  await resultOn(s, 'a', 'state reset', part(0), '--yes', '--local');

  await succeed(s, part(1), ...on(s, 'a'));
});

test('it is refused also on a host that knows the other job with an older table', async () => {
  const { s, part } = await divided();
  await succeed(s, part(0, 'old'), ...on(s, 'a'));
  await succeed(s, part(0), ...on(s, 'b'));

  expect(await refusal(s, part(1), ...on(s, 'a'))).toContain(REFUSED);
  expect(await ids(s)).toEqual([0, 2]);
});

test('a later job of the same name does not hide the other job, and the refusal says how to remove its copy', async () => {
  const { s, part } = await divided();
  await succeed(s, part(0), ...on(s, 'a'));
  await succeed(s, part(0, 'other'), ...on(s, 'b'));

  const message = await refusal(s, part(1), ...on(s, 'c'));
  expect(message).toContain(REFUSED);

  await s.sql(`${/ALTER TABLE [^;]*/.exec(message)![0]} SETTINGS mutations_sync = 1`);
  await succeed(s, part(1), ...on(s, 'c'));
  expect(await succeed(s, part(0, 'other'), ...on(s, 'd'))).toMatchObject({ read: 1 });
});
