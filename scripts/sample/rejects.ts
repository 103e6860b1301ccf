// A state file with many rejects, made without a run.
import { randomBytes } from 'node:crypto';
import { BSON } from 'bson';
import { store } from '../../plugins/sqlite-state/index.js';
import type { PluginStateEntry, StoredReject } from '../../src/plugin/index.js';
import { EMPTY_STATE, toStoredState } from '../../src/state/schema.js';

export interface SampleRejects {
  job: string;
  stream?: string;
  count: number;
  /** About the size of each document. */
  bytes: number;
  pluginState?: PluginStateEntry[];
}

const base64 = (document: object) => Buffer.from(BSON.serialize(document)).toString('base64');

function* rejects({ count, bytes }: SampleRejects): Generator<StoredReject> {
  for (let _id = 0; _id < count; _id++) {
    yield {
      key: base64({ _id }),
      status: 'tolerated',
      field: 'total',
      reason: `"zwölf 🙂 ${_id}" is not a number`,
      summary: 'not a number',
      run: 1,
      time: 1_800_000_000_000,
      digest: String(_id),
      document: base64({ _id, data: randomBytes(bytes) }),
    };
  }
}

/** Adds them to the state file, which is created if it does not exist. */
export async function saveSampleRejects(file: string, sample: SampleRejects) {
  const { job, stream = 'orders', pluginState } = sample;
  const key = { job, node: 'reader', stream };
  const opened = await store.open(file, { create: true });
  const lease = await opened.lock(job, 600_000);
  try {
    const [newest] = await opened.revisions(key, 1);
    await lease.commit([
      {
        key,
        replaces: newest?.number ?? null,
        reason: 'run',
        state: toStoredState({ ...EMPTY_STATE, hasPluginState: pluginState && true }),
        rejects: rejects(sample),
        pluginState: { entries: pluginState ?? [] },
      },
    ]);
  } finally {
    await lease.release();
    await opened.close();
  }
}
