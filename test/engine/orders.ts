import type { Collection } from 'mongodb';
import { expect } from 'vitest';
import { faults, scenario, waitFor } from '../support/index.js';
import type { PartialJob } from '../support/job-file.js';
import type { ScenarioOptions } from '../support/scenario.js';

interface Order {
  _id: number;
  amount: number | string;
  updateDate: Date | number;
}

/** Hours into 2026, so that each order lies beyond the lookback of the next. */
export const hour = (n: number) => new Date(Date.UTC(2026, 0, 1, n));
/** Matches a watermark at `hour(n)`. */
export const mark = (n: number) => ({ $date: expect.stringContaining(hour(n).toISOString().slice(0, 19)) });

const COLUMNS = { _id: 'Int32', amount: 'UInt8', updateDate: "DateTime64(3, 'UTC')" };

/**
 * A scenario with `count` orders, where order n has the amount n and was updated at `hour(n)`. Its job reads two
 * at a time in one channel, writes through a proxy, and saves a checkpoint after every batch.
 */
export async function ordersScenario(count: number, settings: PartialJob = {}, options?: ScenarioOptions) {
  const base = await scenario(options);
  const proxy = await base.proxyClickHouse();
  const orders = base.orders as unknown as Collection<Order>;
  await orders.createIndex({ updateDate: 1, _id: 1 });

  const put = (_id: number, amount: Order['amount'] = _id, updateDate: Order['updateDate'] = hour(_id)) =>
    orders.replaceOne({ _id }, { amount, updateDate }, { upsert: true });
  for (let id = 1; id <= count; id++) await put(id);

  const jobWith = ({ reader, writer, ...rest }: PartialJob, file?: string) =>
    base.job(
      {
        channels: 1,
        retry: { attempts: 4, delay: '1ms' },
        state: { checkpointInterval: '0s' },
        reader: { batchSize: 2, ...reader },
        writer: { columns: COLUMNS, ...writer },
        ...rest,
      },
      file,
    );
  const file = jobWith(settings);
  /** Runs a command on the job, with --json. */
  const sync = (command: string, ...args: string[]) =>
    base.cli([...command.split(' '), file, '--json', ...args]);

  /** Starts a run, and returns while its nth insert is kept waiting. */
  async function heldAt(nth: number, ...args: string[]) {
    const hold = faults.hold();
    const insert = proxy.onInsert(nth, hold);
    const run = base.start(['run', file, '--json', ...args]);
    await insert.reached();
    const logged = (text: string) => waitFor(text, () => run.output.stderr.includes(text));
    return { ...run, release: hold.release, logged };
  }

  const rows = () => base.sql('SELECT _id, amount FROM orders FINAL ORDER BY _id');

  return {
    ...base,
    proxy,
    orders,
    file,
    stateFile: `${base.folder}/state/sync.db`,
    put,
    jobWith,
    sync,
    heldAt,
    /** Leaves a run unfinished, with the inserts before the nth checkpointed. */
    killAt: async (nth: number, ...args: string[]) => (await heldAt(nth, ...args)).kill(),
    /** `sync state show`, for the first stream. */
    shown: async () => (await sync('state show')).json.streams[0],
    ids: async () => (await rows()).map((row) => row._id),
    async expectCopied() {
      const source = await orders.find({}, { projection: { amount: 1 }, sort: { _id: 1 } }).toArray();
      expect(await rows()).toEqual(source);
    },
  };
}

/** The variables of a process whose clock is `days` off. */
export function clockOffBy(days: number) {
  const code = `const{now}=Date;Date.now=()=>now()+${days * 86_400_000}`;
  return { env: { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(code)}` } };
}
