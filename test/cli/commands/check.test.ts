import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { faults, scenario } from '../../support/index.js';
import { at, dated, seed, succeed } from '../../support/steps.js';

const rulesOf = ({ findings }: { findings: Record<string, string>[] }) =>
  findings.map(({ level, rule }) => `${level} ${rule}`).sort();

test('all findings come in one pass, each with its fix, and nothing is changed', async () => {
  const s = await scenario();
  await s.orders.insertMany([...dated([1]), { _id: 2 }, { _id: 3, updateDate: new Date('2099-01-01') }]);
  const job = s.job({ reader: { filter: { $or: [{ _id: 1 }, { updateDate: { $gte: '2024-01-01' } }] } } });
  const { status, json } = await s.cli(['check', job, '--json']);
  expect([status, json.job]).toEqual([2, 'orders']);
  expect(rulesOf(json)).toEqual([
    'fatal filter-type',
    'warning cursor-future',
    'warning cursor-index',
    'warning cursor-missing',
  ]);
  expect(json.findings).toContainEqual(
    expect.objectContaining({
      message: expect.stringContaining('never match'),
      fix: expect.stringContaining('{ $date: '),
    }),
  );
  expect(existsSync(join(s.folder, 'state'))).toBe(false);
  expect(await s.sql('SHOW TABLES')).toEqual([]);
});

test('a sound job has no finding, and a watermark for other data is fatal', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  await succeed(s, s.job());
  expect(await s.cli(['check', s.job()])).toMatchObject({
    status: 0,
    stdout: 'orders: ready to run, 0 warnings\n',
  });
  const { status, json } = await s.cli(['check', s.job({ reader: { filter: { _id: 1 } } }), '--json']);
  expect([status, rulesOf(json)]).toEqual([2, ['fatal deletes-undecided', 'fatal state-identity']]);
});

test('the source is checked even when the destination cannot be reached', async () => {
  const s = await scenario();
  (await s.proxyClickHouse()).on(() => faults.cut);
  await seed(s, [{ _id: 1, updatedAt: at(0) }]);
  const job = s.job({ reader: { collections: ['orders', 'absent'] }, retry: { attempts: 1 } });
  const { status, json } = await s.cli(['check', job, '--json']);
  expect(status).toBe(2);
  expect(rulesOf(json)).toEqual(
    expect.arrayContaining(['fatal cursor-field', 'fatal destination-connection', 'fatal source']),
  );
});

test('each mistake in a job file is a finding', async () => {
  const s = await scenario();
  const { status, json } = await s.cli(['check', s.job({ chanels: 2, threads: 'many' }), '--json']);
  expect([status, rulesOf(json)]).toEqual([2, ['fatal job-file', 'fatal job-file']]);
});

test.each(['check', 'run', 'verify'])(
  '%s answers for each job, also after one that cannot be read',
  async (command) => {
    const s = await scenario();
    const { status, stdout } = await s.cli([command, 'a.yaml', 'b.yaml', '--json']);
    const jobs = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).job);
    expect([status, jobs]).toEqual([2, ['a', 'b']]);
  },
);
