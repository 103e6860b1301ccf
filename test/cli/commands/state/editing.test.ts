import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hour, mark, ordersScenario } from '../../../engine/orders.js';

test("a value that is set takes the cursor's type, even before the first run", async () => {
  const s = await ordersScenario(0, { audit: false, writer: { columns: { _id: 'Int32', amount: 'UInt8' } } });
  for (const id of [1, 2, 3]) await s.put(id, id, 1592810259 + 1000 * id);

  expect((await s.sync('state set', 'yesterday')).status).toBe(2);
  expect((await s.sync('state set', '1592812259')).json.streams).toMatchObject([{ watermark: 1592812259 }]);

  expect((await s.sync('run')).json.streams).toMatchObject([{ watermark: 1592813259 }]);
  expect(await s.ids()).toEqual([2, 3]);
});

test('a value that is set after a crash replaces the unfinished run, which a rollback brings back', async () => {
  const s = await ordersScenario(4);
  await s.sync('run');
  for (const id of [5, 6, 7]) await s.put(id);
  await s.killAt(2);
  const { unfinished } = await s.shown();

  await s.sync('state set', hour(2).toISOString());
  await s.sync('state rollback');
  expect(await s.shown()).toMatchObject({ watermark: mark(4), unfinished });
  expect(unfinished.kind).toBe('incremental');

  await s.sync('state set', hour(2).toISOString());
  expect((await s.sync('run')).json).toMatchObject({ resumed: false, read: 6, written: 6 });
});

test('a reset needs --yes, keeps the history, and can be undone', async () => {
  const s = await ordersScenario(3);
  await s.sync('run');

  expect((await s.sync('state reset')).status).toBe(2);
  expect((await s.sync('state reset', '--yes')).json.streams).toMatchObject([
    { previousWatermark: mark(3), watermark: null },
  ]);
  expect((await s.sync('state rollback')).json.streams).toMatchObject([{ watermark: mark(3) }]);

  const { revisions } = (await s.sync('state history', '--limit', '3')).json;
  expect(revisions).toMatchObject([{ reason: 'rollback' }, { reason: 'reset' }, { reason: 'run' }]);
  expect((await s.sync('state rollback', '999')).status).toBe(2);
  await s.sync('state rollback', String(revisions[1].revision));
  expect((await s.sync('run')).json).toMatchObject({ read: 3, written: 3 });
});

test('a rollback passes over idle runs, to before the last run that moved the watermark', async () => {
  const s = await ordersScenario(2);
  await s.sync('run');
  await s.put(3);
  await s.sync('run');
  await s.sync('run');

  expect((await s.sync('state rollback')).json.streams).toMatchObject([{ watermark: mark(2) }]);
  expect((await s.sync('run')).json.written).toBe(2);
});

test('--stream confines an edit to one stream, and so does its undoing', async () => {
  const s = await ordersScenario(2, { reader: { collections: ['orders', 'returns'] } });
  await s.db.collection('returns').insertOne({ _id: 1 as never, amount: 1, updateDate: hour(9) });
  await s.sync('run');

  expect((await s.sync('state reset', '--yes', '--stream', 'refunds')).status).toBe(2);
  await s.sync('state reset', '--yes', '--stream', 'returns');
  expect((await s.cli(['state', 'show', 'orders', '--json'])).json.streams).toMatchObject([
    { stream: 'orders', watermark: mark(2) },
    { stream: 'returns', watermark: null },
  ]);
  expect((await s.sync('state rollback')).json.streams).toMatchObject([
    { stream: 'returns', watermark: mark(9) },
  ]);

  const { stdout } = await s.cli(['state', 'export', 'orders', '--stream', 'orders', '-o', '-']);
  writeFileSync(join(s.folder, 'export.json'), stdout);
  await s.cli(['state', 'import', 'another', 'export.json']);
  const { json } = await s.cli(['state', 'show', '--stream', 'returns', '--json']);
  expect(json).toMatchObject({ job: 'orders', streams: [{ stream: 'returns' }] });
  expect((await s.cli(['state', 'show', '--stream', 'refunds'])).status).toBe(2);
});

test('the command that is offered to undo an edit names the state file that was edited', async () => {
  const s = await ordersScenario(1);
  const { stdout } = await s.cli(['state', 'set', s.file, hour(1).toISOString(), '--state', 'other.db']);

  const undo = /to undo +sync (.*)/.exec(stdout)![1]!.split(' ');
  expect((await s.cli([...undo, '--json'])).json).toMatchObject({
    state: join(s.folder, 'other.db'),
    streams: [{ previousWatermark: mark(1), watermark: null }],
  });
});
