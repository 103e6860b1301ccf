import { deserialize } from 'bson';
import { expect } from 'vitest';
import { KEY, type TakenOverStore } from './engine.js';
import { type Process, Processes } from './processes.js';
import { LOOKBACK, POISON, World, type Doc } from './world.js';

/** Plays writes that a cursor can see, and checks the watermark's promises after each run. */
export class History extends Processes<World> {
  /** How far this host's clock is behind the source's. */
  hostLag = 0;
  /** Of each document that the latest process must deliver, the states since it began. */
  #owed = new Map<number, Doc[]>();

  constructor(store: TakenOverStore, world = new World()) {
    // The audit would repair what a load gets wrong, and so hide it.
    super(store, world, { audit: false });
  }

  /** `stamp` is relative to now. Without one the cursor stays as it is, where the lookback covers that. */
  write(_id: number, value: number, stamp?: number) {
    const { now, source } = this.world;
    const before = source.get(_id);
    const keeps = stamp === undefined && before && +before.u! >= now - LOOKBACK;
    const doc = { _id, u: keeps ? before.u! : new Date(now + (stamp ?? 0)), value };
    source.set(_id, doc);
    // A document that moves backwards may slip behind a scan, and is then the next run's to deliver.
    if (before && doc.u < before.u!) this.#owed.delete(_id);
    else this.#owed.get(_id)?.push(doc);
  }

  /** Changes each document within the lookback, under its cursor value. A second call changes them back. */
  flipRecent() {
    for (const { _id, u, value } of this.world.source.values()) {
      if (value !== POISON && +u! >= this.world.now - LOOKBACK) this.write(_id, 1 - value);
    }
  }

  /** For when a run has succeeded and nothing was written since it began. */
  async expectExact() {
    await this.#expectDelivered(this.#everything());
  }

  #everything() {
    return new Map([...this.world.source].map(([id, doc]) => [id, [doc]]));
  }

  protected onStart() {
    this.#owed = this.#everything();
  }

  protected async onSuccess({ launch }: Process) {
    if (!launch.options.backfill) await this.#expectDelivered(this.#owed);
  }

  async #expectDelivered(owed: Map<number, Doc[]>) {
    const rejected = new Map<number, Doc>();
    for (const { key } of await this.store.rejects(KEY)) {
      const { _id } = deserialize(Buffer.from(key, 'base64'));
      const stored = await this.store.rejectedDocument(KEY, key);
      // A reject that came from the copy of the state has no document. It can stand only for a state that is rejected.
      const doc = stored
        ? deserialize(Buffer.from(stored, 'base64'))
        : owed.get(_id)?.find(({ value }) => value === POISON);
      rejected.set(_id, (doc ?? { _id }) as Doc);
    }
    for (const [id, states] of owed) {
      const delivered = rejected.get(id) ?? this.world.table.get(id)?.doc;
      expect(states, `document ${id} is lost or stale`).toContainEqual(delivered);
      expect(rejected.has(id)).toBe(delivered!.value === POISON);
    }
  }
}
