import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { clockOffBy, hour, mark, ordersScenario } from '../../../engine/orders.js';
import { NO_COPY } from '../../../support/state-copy.js';
import { EAGER } from '../../../support/steps.js';

test('an interrupted run continues from its export, with its rejects, on a host whose clock is behind', async () => {
  const s = await ordersScenario(6, { errorLimit: { records: 1 }, state: { ...EAGER, ...NO_COPY } });
  await s.put(2, 300);
  await s.killAt(3);
  const exported = join(s.folder, 'export.json');
  await s.sync('state export', '-o', exported);
  await s.put(1, 11, hour(7));

  s.env.TIDEMARK_STATE = join(s.folder, 'elsewhere/sync.db');
  expect((await s.sync('state import', exported)).json.streams).toMatchObject([{ unfinished: true }]);
  expect(await s.shown()).toMatchObject({ unfinished: { read: 4 }, rejects: { blocking: 1 } });
  await s.put(2);
  const { json } = await s.cli(['run', s.file, '--json'], clockOffBy(-1));

  expect(json.streams[0].passes[0]).toMatchObject({ kind: 'first', resumed: true, read: 2 });
  await s.expectCopied();

  await s.sync('state import', exported);
  expect((await s.sync('state rollback')).json.streams).toMatchObject([
    { previousWatermark: null, watermark: mark(7), unfinished: false },
  ]);
  expect((await s.sync('run')).json.streams).toMatchObject([{ status: 'succeeded', unresolvedRejects: 0 }]);
});

test('an export is imported from UTF-16, as PowerShell saves it, and refused at a byte that is not text', async () => {
  const s = await ordersScenario(1);
  await s.sync('run');
  const exported = join(s.folder, 'export.json');
  await s.sync('state export', '-o', exported);

  writeFileSync(exported, `\ufeff${readFileSync(exported, 'utf8')}`, 'utf16le');
  expect((await s.sync('state import', exported)).json.streams).toHaveLength(1);

  writeFileSync(exported, '{\n"café"', 'latin1');
  const { stdout, stderr } = await s.cli(['state', 'import', s.file, exported]);
  expect(stdout + stderr).toContain('export.json:2: the text is not valid UTF-8');
});
