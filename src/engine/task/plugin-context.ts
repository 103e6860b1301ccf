// What a task's plugins are given: run variables, and their plugin state and the shared state.
import { isDeepStrictEqual } from 'node:util';
import { SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import { formatNumber } from '../../plugin/helpers/text.js';
import type { PluginStateEntry } from '../../plugin/state/store.js';
import type { PluginState, SharedState, StateValue, TaskContext } from '../../plugin/task.js';
import type { OptionalJson } from '../../state/store/shared-state.js';
import type { Task, TaskLink, TaskNode } from './protocol.js';

type StateOwner = Pick<TaskNode, 'name' | 'pluginState' | 'stateOwner'>;

const MAX_KEY_LENGTH = 1024;
const MAX_VALUE_BYTES = 16 * 1024 * 1024;

/** Without a `value`, the entry deletes the key. */
function createEntry(node: string, key: unknown, value?: StateValue, ttl?: number): PluginStateEntry {
  // The message does not name the key, because keys are often made of a document's values.
  const refuse = (what: string, fix: string): never => {
    throw new SyncError('permanent', `Node ${node} set a key ${what}.`, { fix });
  };
  if (typeof key !== 'string' || key.length > MAX_KEY_LENGTH || Buffer.from(key).toString() !== key)
    return refuse('in its state', `A key must be text of at most ${MAX_KEY_LENGTH} characters.`);
  if (ttl !== undefined && !(ttl > 0 && ttl < 2 ** 50))
    refuse(`with the ttl ${ttl}`, 'Give it in milliseconds.');
  if (value === undefined) return { node, key };

  const json = value instanceof Uint8Array ? undefined : JSON.stringify(value);
  const size = json === undefined ? (value as Uint8Array).length : Buffer.byteLength(json);
  if (size > MAX_VALUE_BYTES)
    refuse(`to ${formatNumber(size)} bytes, over the limit of 16 MiB`, 'Spread it over several keys.');
  const content =
    json === undefined ? { bytes: Buffer.from(value as Uint8Array).toString('base64') } : { json };
  return { node, key, ...content, expires: ttl && Math.ceil(Date.now() + ttl) };
}

function readEntry(entry: PluginStateEntry | undefined): StateValue | undefined {
  const { json, bytes, expires = Infinity } = entry ?? {};
  if (expires <= Date.now()) return undefined;
  if (bytes !== undefined) return Buffer.from(bytes, 'base64');
  return json === undefined ? undefined : (JSON.parse(json) as Json);
}

function sharedState(link: Pick<TaskLink, 'compareAndSwap'>): SharedState {
  return {
    get: async (key) => (await link.compareAndSwap(key))[0],
    async update(key, change) {
      for (let from = await link.compareAndSwap(key); ;) {
        const value = change(structuredClone(from[0]));
        const to = value === undefined ? [] : (JSON.parse(JSON.stringify([value])) as OptionalJson);
        const was = await link.compareAndSwap(key, { from, to });
        if (isDeepStrictEqual(was, from)) return to[0];
        from = was;
      }
    },
  };
}

export class PluginContexts {
  /** By node, what was set since the last `takeChanges`. */
  private readonly changes = new Map<StateOwner, Map<string, PluginStateEntry>>();

  constructor(
    private readonly run: Task['run'],
    private readonly link: Pick<TaskLink, 'getState' | 'compareAndSwap'>,
  ) {}

  forNode(node: StateOwner): TaskContext {
    const window = Object.freeze(structuredClone(this.run.window));
    const run = Object.freeze({ ...this.run, window, node: node.name });
    return { run, shared: sharedState(this.link), state: this.pluginState(node) };
  }

  /** Returns what the nodes have set and want saved, and forgets it. It belongs to the batch that was just acknowledged. */
  takeChanges(): PluginStateEntry[] {
    return [...this.changes].flatMap(([{ pluginState: kind }, changes]) => {
      const entries = kind === 'saved' ? [...changes.values()] : [];
      changes.clear();
      return entries;
    });
  }

  private pluginState(node: StateOwner): PluginState {
    const { name, pluginState: kind, stateOwner: owner = name } = node;
    if (kind) this.changes.set(node, new Map());
    const changes = (): Map<string, PluginStateEntry> => {
      if (kind) return this.changes.get(node)!;
      throw new SyncError('permanent', `Node ${name} uses \`state\`, but has not said that it is stateful.`, {
        fix: 'In a script, add `export const stateful = true`. In a plugin, set `stateful`.',
      });
    };
    const getMany: PluginState['getMany'] = async (keys) => {
      const own = changes();
      const others = kind === 'saved' ? keys.filter((key) => !own.has(key)) : [];
      const stored = others.length > 0 ? await this.link.getState(owner, others) : [];
      const saved = new Map(stored.map((entry) => [entry.key, entry]));
      return keys.map((key) => readEntry(own.get(key) ?? saved.get(key)));
    };
    return {
      getMany,
      get: async (key) => (await getMany([key]))[0],
      set: (key, value, { ttl } = {}) => void changes().set(key, createEntry(owner, key, value, ttl)),
      delete: (key) => void changes().set(key, createEntry(owner, key)),
    };
  }
}
