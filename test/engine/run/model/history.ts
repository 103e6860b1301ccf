import { setImmediate as settle, setTimeout as sleep } from 'node:timers/promises';
import { deserialize } from 'bson';
import { expect } from 'vitest';
import type { StreamResult } from '../../../../src/engine/runtime/result.js';
import { rank } from '../../../../src/plugin/cursor.js';
import { loadStream } from '../../../../src/state/store/revisions.js';
import { KEY, runEngine, type Launch, type TakenOverStore } from './engine.js';
import { LOOKBACK, POISON, World, type Doc, type Gate } from './world.js';

interface Process {
  gates: Gate[];
  stop: AbortController;
  launch: Launch;
  /** Of each document that it must deliver, the states since it began. */
  owed: Map<number, Doc[]>;
  result?: StreamResult;
}

/** Plays events against the engine, and checks its promises after each. */
export class History {
  readonly world = new World();
  /** How far this host's clock is behind the source's. */
  hostLag = 0;
  #current?: Process;
  /** Inserts that timed out, and the requests of frozen and dead processes. */
  readonly #leftBehind: Gate[][] = [this.world.lateInserts];
  #watermark = -Infinity;

  constructor(private readonly store: TakenOverStore) {}

  /** `stamp` is relative to now. Without one the cursor stays as it is, where the lookback covers that. */
  write(_id: number, value: number, stamp?: number) {
    const { now, source } = this.world;
    const before = source.get(_id);
    const keeps = stamp === undefined && before && +before.u >= now - LOOKBACK;
    const doc = { _id, u: keeps ? before.u : new Date(now + (stamp ?? 0)), value };
    source.set(_id, doc);
    // A document that moves backwards may slip behind a scan, and is then the next run's to deliver.
    if (before && doc.u < before.u) this.#current?.owed.delete(_id);
    else this.#current?.owed.get(_id)?.push(doc);
  }

  /** Changes each document within the lookback, under its cursor value. A second call changes them back. */
  flipRecent() {
    for (const { _id, u, value } of this.world.source.values()) {
      if (value !== POISON && +u >= this.world.now - LOOKBACK) this.write(_id, 1 - value);
    }
  }

  /** Lets one of the running process's requests through, or fails it. With none running, starts one. */
  async step(choice: number, outcome: 'pass' | 'fail', launch: Launch) {
    if (this.#current) await this.#release(this.#current.gates, choice, outcome);
    else await this.#start(launch);
    await this.#check();
  }

  /** Steps until the running process, or else a new one, has ended. */
  async finish(choice: number, launch: Launch) {
    do await this.step(choice, 'pass', launch);
    while (this.#current);
  }

  async interrupt(how: 'crash' | 'freeze' | 'signal') {
    if (!this.#current) return;
    const { gates, stop } = this.#current;
    if (how === 'signal') stop.abort(new Error('signal'));
    else {
      this.#leftBehind.push(how === 'freeze' ? gates : gates.filter((gate) => gate.outlivesProcess));
      this.#current = undefined;
    }
    await settle();
    await this.#check();
  }

  /** A frozen process goes on for a while, or a dead one's insert lands. */
  async wake(choice: number, steps: number) {
    const gates = this.#leftBehind[choice % this.#leftBehind.length] ?? [];
    for (let step = 0; step < steps && gates.length > 0; step++) await this.#release(gates, choice, 'pass');
    await this.#check();
  }

  async wakeAll() {
    for (const choice of this.#leftBehind.keys()) await this.wake(choice, Infinity);
  }

  /** For when a run has succeeded and nothing was written since it began. */
  async expectExact() {
    await this.#expectDelivered(this.#everything());
  }

  #everything() {
    return new Map([...this.world.source].map(([id, doc]) => [id, [doc]]));
  }

  async #start(launch: Launch) {
    const process: Process = { gates: [], stop: new AbortController(), launch, owed: this.#everything() };
    this.#current = process;
    void runEngine(this.store, this.world.connect(process.gates), launch, process.stop.signal).then(
      (result) => (process.result = result),
    );
    while (process.gates.length === 0 && !process.result) await settle();
  }

  async #release(gates: Gate[], choice: number, outcome: 'pass' | 'fail') {
    gates.splice(choice % gates.length, 1)[0]?.[outcome]();
    await settle();
    // Outlasts the engine's pause before it tries again.
    if (outcome === 'fail') await sleep(1);
  }

  async #check() {
    const { watermark } = (await loadStream(this.store, KEY)).state;
    const time = watermark === null ? -Infinity : Number(rank(watermark));
    expect(time, 'the watermark moved back').toBeGreaterThanOrEqual(this.#watermark);
    expect(time, 'the watermark is in the future').toBeLessThanOrEqual(this.world.now);
    this.#watermark = time;

    if (!this.#current?.result) return;
    const { result, launch, owed, gates } = this.#current;
    this.#leftBehind.push(gates);
    this.#current = undefined;
    if (result.error) expect(result.error).toMatch(/^An outage/);
    if (result.status !== 'succeeded') return;
    expect(result.read).toBe(result.written + result.unchanged + result.rejected);
    if (!launch.options.backfill) await this.#expectDelivered(owed);
  }

  async #expectDelivered(owed: Process['owed']) {
    const rejected = new Map<number, Doc>();
    for (const { key } of await this.store.rejects(KEY)) {
      const doc = deserialize(Buffer.from((await this.store.rejectedDocument(KEY, key))!, 'base64')) as Doc;
      rejected.set(doc._id, doc);
    }
    for (const [id, states] of owed) {
      const delivered = rejected.get(id) ?? this.world.table.get(id)?.doc;
      expect(states, `document ${id} is lost or stale`).toContainEqual(delivered);
      expect(rejected.has(id)).toBe(delivered!.value === POISON);
    }
  }
}
