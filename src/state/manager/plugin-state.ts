// The rules of private areas: a change is saved together with the position that it belongs to, and never before.
import type { PluginStateEntry, StateStore, StreamKey } from '../../plugin/state/store.js';

type Layer = Map<string, PluginStateEntry>;

const idOf = (node: string, key: string): string => `${node}\n${key}`;

/** One stream's private areas during a command. Its tasks run one at a time. */
export class Areas {
  /** What the running task has set since its last exact position. */
  private held: Layer = new Map();
  /** What the next commit must carry, and what is in commits that have yet to end. */
  private readonly unsaved: Layer = new Map();

  private isForgetting = false;

  constructor(
    private readonly store: StateStore,
    private readonly key: StreamKey,
    /** Set until a commit has emptied what the store has, if that belongs to another state. */
    private isStale: boolean,
  ) {}

  hold(entries: readonly PluginStateEntry[]): void {
    for (const entry of entries) this.held.set(idOf(entry.node, entry.key), entry);
  }

  /** The task's position has caught up with what it has set. */
  release(): void {
    for (const [id, entry] of this.held) this.unsaved.set(id, entry);
    this.discard();
  }

  /** The task has ended short of that, and will read those rows again. */
  discard(): void {
    this.held = new Map();
  }

  /** What is known of these keys. Some may be removals, or have expired. */
  async recall(node: string, keys: readonly string[]): Promise<PluginStateEntry[]> {
    const newer = keys.map((key) => this.held.get(idOf(node, key)) ?? this.unsaved.get(idOf(node, key)));
    const others = keys.filter((_, index) => !newer[index]);
    const stored =
      this.isStale || others.length === 0
        ? []
        : await this.store.pluginState(this.key, { node, keys: others });
    return [...stored, ...newer.filter((entry) => entry !== undefined)];
  }

  /** Gives `commit` what it must carry. Commits must take effect in the order in which they are made. */
  async save(commit: (entries: PluginStateEntry[], forgets: boolean) => Promise<void>): Promise<void> {
    const taken = [...this.unsaved];
    const forgets = this.isStale && !this.isForgetting;
    this.isForgetting = true;
    await commit(
      taken.map(([, entry]) => entry),
      forgets,
    );
    this.isStale = false;
    for (const [id, entry] of taken) if (this.unsaved.get(id) === entry) this.unsaved.delete(id);
  }
}
