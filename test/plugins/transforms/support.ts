// Runs one transform as the engine would, with its state in memory.
import { type Document, EJSON } from 'bson';
import { transforms } from '../../../plugins/catalog.js';
import {
  Batch,
  type Json,
  type Shape,
  type TaskContext,
  type StateValue,
} from '../../../src/plugin/index.js';

export const BY_ID: Shape = { key: ['_id'] };

interface Flags {
  deleted?: number[];
  owed?: number[];
  repeated?: number[];
}

export async function complaints(use: string, options: object) {
  const { error } = (await transforms[use]!()).options.safeParse(options);
  return error?.issues.map(({ path, message }) => `${path.join('.')} ${message}`).join('\n');
}

export async function open(
  use: string,
  given: object,
  input = BY_ID,
  { directory = '.', timeout = 60_000 } = {},
) {
  const plugin = await transforms[use]!();
  const options = plugin.options.parse(given);
  const transform = await plugin.create(options, { job: 'orders', directory, timeout });
  const shape = transform.describe!(input);

  const saved = new Map<string, { value: StateValue; ttl?: number }>();
  const shared = new Map<string, Json | undefined>();
  const lookups: number[] = [];
  const context: TaskContext = {
    run: {
      job: 'orders',
      run: 1,
      node: use,
      reader: 'reader',
      stream: 'orders',
      task: 0,
      kind: 'first',
      plannedAt: 0,
      window: {},
      isReplay: false,
      dryRun: false,
    },
    state: {
      get: async (key) => saved.get(key)?.value,
      getMany: async (keys) => (lookups.push(keys.length), keys.map((key) => saved.get(key)?.value)),
      set: (key, value, { ttl } = {}) => void saved.set(key, { value, ttl }),
      delete: (key) => void saved.delete(key),
    },
    shared: {
      get: async (key) => shared.get(key),
      update: async (key, change) => shared.set(key, change(shared.get(key))).get(key),
    },
  };

  /** One batch, in a task of its own. */
  async function run(
    rows: (Document | Uint8Array)[],
    { deleted = [], owed = [], repeated = [] }: Flags = {},
  ) {
    const sent = Batch.from(rows).deleting((row) => deleted.includes(row));
    const step = await transform.open(input, context);
    const result = await step(sent, {
      isOwed: (row) => owed.includes(row),
      isRepeat: (row) => repeated.includes(row),
    });
    const { batch } = result;
    return {
      ...result,
      sent,
      deleted: [...(batch.deleted ?? [])],
      get rows() {
        return [...batch.rows()];
      },
      /** As text, so that the order of fields counts. */
      get json() {
        return this.rows.map((row) => EJSON.stringify(row));
      },
    };
  }

  const needs = plugin.needs?.(options).map(({ field }) => field);
  return { plugin, options, transform, shape, needs, saved, lookups, run };
}
