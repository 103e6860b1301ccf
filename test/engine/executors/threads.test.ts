import { Long } from 'mongodb';
import { expect, test } from 'vitest';
import { runJob } from '../../../src/engine/commands/run.js';
import type { ExecutorProvider } from '../../../src/engine/executors/executor.js';
import { createLocalExecutor } from '../../../src/engine/executors/local.js';
import { loadJob } from '../../../src/job/load.js';
import { scenario } from '../../support/index.js';
import { dated, ids, range, seed, succeed } from '../../support/steps.js';

const documents = (count: number, first = 0) =>
  dated(range(count, first)).map((each) => ({ ...each, size: each._id === 7 ? Long.MAX_VALUE : each._id }));
const SETTINGS = { reader: { batchSize: 4 }, channels: 2, errorLimit: { records: 1 } };
const columns = { _id: 'Int32', size: 'UInt8' };

test('worker threads give the same results and rows as one thread', async () => {
  const s = await scenario();
  const jobs = [0, 2].map((threads) =>
    s.job({ ...SETTINGS, threads, writer: { table: `t${threads}`, columns } }, `jobs/t${threads}.yaml`),
  );
  for (const added of [documents(40), documents(5, 40)]) {
    await seed(s, added);
    const { status, jsonLines } = await s.run(jobs[0]!, jobs[1]!);
    const [inline, threaded] = jsonLines.map(({ read, written, unchanged, rejected, streams }) => ({
      ...{ read, written, unchanged, rejected },
      watermark: streams[0].watermark,
    }));
    expect(status).toBe(0);
    expect(threaded).toEqual(inline);
  }
  expect(await ids(s, 't2')).toEqual(range(45).filter((id) => id !== 7));
  expect(await s.sql('SELECT _id, size FROM t0 FINAL EXCEPT SELECT _id, size FROM t2 FINAL')).toEqual([]);
});

test('tasks and reports survive JSON, and a task holds no connection string', async () => {
  const s = await scenario();
  const file = s.job({ ...SETTINGS, writer: { columns } });
  const job = await loadJob(file, s.env as Record<string, string>);
  const messages: string[] = [];
  function overTheWire<T>(value: T): T {
    messages.push(JSON.stringify(value));
    const copy = JSON.parse(messages.at(-1)!);
    expect(copy).toEqual(value);
    return copy;
  }
  const open: ExecutorProvider['open'] = async (context) => {
    const local = createLocalExecutor(context);
    return {
      ...local,
      run: (task, link, stop) =>
        local.run(overTheWire(task), { ...link, report: (report) => link.report(overTheWire(report)) }, stop),
    };
  };
  const invocation = {
    job,
    statePath: `${s.folder}/state/sync.db`,
    options: { executor: { open } },
    observer: { log() {}, progress() {} },
    stop: new AbortController().signal,
  };

  for (const added of [documents(40), documents(5, 40)]) {
    await seed(s, added);
    const result = await runJob(invocation);
    expect(result.error).toBeNull();
  }
  expect(messages.join()).toContain('${MONGODB_URL}');
  expect(messages.join()).not.toContain('mongodb://');
  expect(await ids(s)).toHaveLength(44);
  expect((await succeed(s, file)).written).toBe(0);
});
