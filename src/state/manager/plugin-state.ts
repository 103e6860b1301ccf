import type { PluginStateEntry, StateReader, StreamKey } from '../../plugin/state/store.js';

type Entries = Map<string, PluginStateEntry>;

const entryId = (owner: string, key: string): string => `${owner}\n${key}`;

/**
 * One stream's plugin state during a run. A change must be saved together with the reader's position, and never before
 * it. So a change is first held, then released when the position has caught up, and then saved by the next checkpoint.
 */
export class PluginStateBuffer {
  /** What the running task has set since its last position. */
  private held: Entries = new Map();
  /** What has been released, and is not yet known to be in the store. */
  private readonly released: Entries = new Map();
  private isClearing = false;

  constructor(
    private readonly store: Pick<StateReader, 'pluginState'>,
    private readonly key: StreamKey,
    /** Whether the stored entries belong to another revision. They are then not read, and the first save deletes them. */
    private isStoreStale: boolean,
  ) {}

  hold(entries: readonly PluginStateEntry[]): void {
    for (const entry of entries) this.held.set(entryId(entry.node, entry.key), entry);
  }

  release(): void {
    for (const [id, entry] of this.held) this.released.set(id, entry);
    this.discard();
  }

  discard(): void {
    this.held = new Map();
  }

  /** The newest entries for these keys. Some may be removals, or have expired. */
  async get(node: string, keys: readonly string[]): Promise<PluginStateEntry[]> {
    const newer = keys.map(
      (key) => this.held.get(entryId(node, key)) ?? this.released.get(entryId(node, key)),
    );
    const others = keys.filter((_, index) => !newer[index]);
    const stored =
      this.isStoreStale || others.length === 0
        ? []
        : await this.store.pluginState(this.key, { node, keys: others });
    return [...stored, ...newer.filter((entry) => entry !== undefined)];
  }

  /** What the next save must write. `get` goes on answering from these entries until `confirm` says that they are stored. */
  takeChanges(): { entries: PluginStateEntry[]; clearsStored: boolean; confirm: () => void } {
    const taken = [...this.released];
    const clearsStored = this.isStoreStale && !this.isClearing;
    this.isClearing = true;
    return {
      entries: taken.map(([, entry]) => entry),
      clearsStored,
      confirm: () => {
        this.isStoreStale = false;
        for (const [id, entry] of taken) if (this.released.get(id) === entry) this.released.delete(id);
      },
    };
  }
}
