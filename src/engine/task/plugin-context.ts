// What a task's plugins are given: run variables, and their side of the private and shared areas.
import { isDeepStrictEqual } from 'node:util';
import { SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import type { PluginStateEntry } from '../../plugin/state/store.js';
import type { PluginState, SharedState, TaskContext, StateValue } from '../../plugin/task.js';
import { formatNumber } from '../../plugin/helpers/text.js';
import type { Maybe } from '../../state/store/shared-state.js';
import type { StepNode, Task, TaskLink } from './protocol.js';

type Holder = Pick<StepNode, 'name' | 'area' | 'owner'>;

const MAX_KEY_LENGTH = 1024;
const MAX_VALUE_BYTES = 16 * 1024 * 1024;

function entryOf(node: string, key: unknown, value: StateValue | undefined, ttl?: number): PluginStateEntry {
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

function valueOf({ json, bytes, expires = Infinity }: Partial<PluginStateEntry> = {}):
  StateValue | undefined {
  if (expires <= Date.now()) return undefined;
  if (bytes !== undefined) return Buffer.from(bytes, 'base64');
  return json === undefined ? undefined : (JSON.parse(json) as Json);
}

function sharedArea(link: Pick<TaskLink, 'exchange'>): SharedState {
  return {
    get: async (key) => (await link.exchange(key))[0],
    async update(key, change) {
      for (let from = await link.exchange(key); ;) {
        const value = change(structuredClone(from[0]));
        const to = value === undefined ? [] : (JSON.parse(JSON.stringify([value])) as Maybe);
        const was = await link.exchange(key, { from, to });
        if (isDeepStrictEqual(was, from)) return to[0];
        from = was;
      }
    },
  };
}

export class Contexts {
  /** By node, what was set since the last `take`. */
  private readonly areas = new Map<Holder, Map<string, PluginStateEntry>>();

  constructor(
    private readonly run: Task['run'],
    private readonly link: Pick<TaskLink, 'recall' | 'exchange'>,
  ) {}

  of(node: Holder): TaskContext {
    const run = Object.freeze({
      ...this.run,
      window: Object.freeze(structuredClone(this.run.window)),
      node: node.name,
    });
    return { run, shared: sharedArea(this.link), state: this.privateArea(node) };
  }

  /** Hands over what has been set, which belongs to the batch that was just acknowledged. */
  take(): PluginStateEntry[] {
    return [...this.areas].flatMap(([{ area }, changes]) => {
      const entries = area === 'saved' ? [...changes.values()] : [];
      changes.clear();
      return entries;
    });
  }

  private privateArea(node: Holder): PluginState {
    const { name, area, owner = name } = node;
    if (area) this.areas.set(node, new Map());
    const changes = (): Map<string, PluginStateEntry> => {
      if (area) return this.areas.get(node)!;
      throw new SyncError('permanent', `Node ${name} uses \`state\`, but has not said that it is stateful.`, {
        fix: 'In a script, add `export const stateful = true`. In a plugin, set `stateful`.',
      });
    };
    const getMany: PluginState['getMany'] = async (keys) => {
      const own = changes();
      const others = area === 'saved' ? keys.filter((key) => !own.has(key)) : [];
      const recalled = others.length > 0 ? await this.link.recall(owner, others) : [];
      const saved = new Map(recalled.map((entry) => [entry.key, entry]));
      return keys.map((key) => valueOf(own.get(key) ?? saved.get(key)));
    };
    return {
      getMany,
      get: async (key) => (await getMany([key]))[0],
      set: (key, value, { ttl } = {}) => void changes().set(key, entryOf(owner, key, value, ttl)),
      delete: (key) => void changes().set(key, entryOf(owner, key, undefined)),
    };
  }
}
