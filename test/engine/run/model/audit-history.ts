import { expect } from 'vitest';
import { verifiedThrough } from '../../../../src/state/rules/destinations.js';
import type { StreamState } from '../../../../src/state/schema.js';
import { AuditWorld, type Layout } from './audit-world.js';
import { ORDINARY, type TakenOverStore } from './engine.js';
import { type Process, Processes } from './processes.js';
import { type Doc, IDS, LOOKBACK, POISON, type Row } from './world.js';

/** How often a large stream is to be compared whole. */
export const EVERY = 600_000;
/** How long each request takes, so that a small budget ends a run's audit early. */
const STEP_TIME = 50;
const SLOW_STEP_TIME = 30_000;
const MOST_RUNS_TO_HEAL = 40;

/** A pass over a large stream takes several runs: in ranges because of its pace, and in pages because of its budget. */
const SETTINGS = {
  small: undefined,
  ranges: { every: EVERY, budget: 1 },
  pages: { every: EVERY, budget: 0.004 },
};

/** `restored` inserts a removed document again, the same byte for byte. */
export type Change = 'stamped' | 'silent' | 'backdated' | 'undated' | 'poisoned' | 'removed' | 'restored';

/** Counts the situations that the histories are meant to reach. */
export type Reached = Record<'savedPositions' | 'interruptedRepairs' | 'repaired' | 'deleted', number>;

const ALL_IDS = Array.from({ length: IDS }, (_, id) => id);

/** Plays the faults that no cursor sees, and checks the audit's promises after each step. */
export class AuditHistory extends Processes<AuditWorld> {
  /** Every write has a greater value than the one before, so that a row shows how old its read is. */
  #value = POISON;
  /** Every state that a document has had. A removal has no `doc`. */
  readonly #writes: { id: number; time: number; doc?: Doc }[] = [];
  readonly #starts: { time: number; watermark: number }[] = [];
  #stepTime = STEP_TIME;
  #paidUntil = 0;
  #backup = new Map<number, Row>();

  constructor(
    store: TakenOverStore,
    private readonly layout: Layout,
    private readonly reached: Reached,
  ) {
    super(store, new AuditWorld(layout), {
      audit: SETTINGS[layout.stream],
      // Among so few documents, ordinary deletes would be over the default share.
      deletes: { hard: 'mirror', maxShare: 1 },
    });
  }

  /** Starts from a right copy whose documents are all older than the lookback, but for the last. */
  async begin() {
    for (const id of ALL_IDS) {
      this.change(id, 'stamped');
      this.world.now += 2 * LOOKBACK;
    }
    await this.finish(0, ORDINARY);
    this.backUp();
    if (this.layout.stream !== 'pages') return;
    // After one very slow step, the next ones are so small that they end in the middle of a slice.
    this.world.now += EVERY / 4;
    this.#stepTime = SLOW_STEP_TIME;
    await this.finish(0, ORDINARY);
    this.#stepTime = STEP_TIME;
    this.#waitForBudget();
  }

  change(_id: number, change: Change) {
    const { world } = this;
    const { source, existsSince } = world;
    world.now++;
    const restored = change === 'restored' && this.#writes.findLast(({ id, doc }) => id === _id && doc)?.doc;
    if (change === 'removed') {
      source.delete(_id);
      existsSince.delete(_id);
      this.#writes.push({ id: _id, time: world.now });
      return;
    }
    const stamps: Partial<Record<Change, Date | null>> = {
      stamped: new Date(world.now),
      backdated: new Date(world.now - 100 * EVERY),
      undated: null,
    };
    const u = change in stamps ? stamps[change] : source.get(_id)?.u;
    const doc = restored || { _id, ...(u && { u }), value: change === 'poisoned' ? POISON : ++this.#value };
    if (!source.has(_id)) existsSince.set(_id, world.now);
    source.set(_id, doc);
    this.#writes.push({ id: _id, time: world.now, doc });
  }

  /** Half of the keys lose their rows and their tombstones. A table that is emptied would be refused, so some must stay. */
  losePartition(partition: number) {
    if ([...this.world.table.keys()].every((id) => id % 2 === partition)) return;
    for (const id of ALL_IDS.filter((each) => each % 2 === partition)) {
      this.world.table.delete(id);
      this.world.recordDamage(id);
    }
  }

  backUp() {
    this.#backup = new Map(this.world.table);
  }

  restoreBackup() {
    this.world.table.clear();
    for (const [id, row] of this.#backup) this.world.table.set(id, row);
    for (const id of ALL_IDS) this.world.recordDamage(id);
  }

  /** Steps until a process has begun its audit, or is about to write a repair, or has ended. */
  async stepInto(stage: 'audit' | 'repair') {
    do await this.step(0, 'pass', ORDINARY);
    while (this.current && !(stage === 'audit' ? this.current.connection.isAuditing : this.#isRepairing()));
  }

  /** Makes the runs of one pass, and stops where one is about to write a repair. */
  async runUntilRepair() {
    for (let run = 0; run < 4 && !this.#isRepairing(); run++) {
      if (!this.current) this.world.now += EVERY / 4;
      await this.stepInto('repair');
    }
  }

  /** Lets requests of the running process through, and starts no other. */
  async goOn(choices: number[]) {
    for (const choice of choices) if (this.current) await this.step(choice, 'pass', ORDINARY);
  }

  override interrupt(how: 'crash' | 'freeze' | 'signal') {
    this.reached.interruptedRepairs += Number(this.#isRepairing());
    return super.interrupt(how);
  }

  /** For when nothing else is going on. A pass that is under way may end first, and then a whole one must follow. */
  async expectHealed() {
    const quietSince = ++this.world.now;
    let runs = 0;
    do {
      expect(runs++, 'no pass was completed').toBeLessThan(MOST_RUNS_TO_HEAL);
      this.world.now += EVERY / 2;
      await this.finish(0, ORDINARY);
    } while ((verifiedThrough(await this.check()) ?? 0) < quietSince);
    for (const id of ALL_IDS) this.#expectRight(id, 'after a whole pass');
  }

  protected override async check() {
    expect(this.world.violations).toEqual([]);
    this.world.now += this.#stepTime;
    const state = await super.check();
    this.#paidUntil = state.destinations[0]?.audit?.paidUntil ?? 0;
    return state;
  }

  protected onStart() {
    this.#starts.push({ time: ++this.world.now, watermark: this.watermark });
  }

  protected onSuccess({ connection, result }: Process, state: StreamState) {
    const { table } = this.world;
    const verified = verifiedThrough(state) ?? 0;
    if (this.layout.stream === 'small')
      expect(verified, 'a small stream was not compared').toBeGreaterThanOrEqual(connection.startedAt);
    // A change between a load and its audit is the next load's to deliver, so a pass counts from the start of its run.
    const start = this.#starts.findLast(({ time }) => time <= verified);
    for (const id of ALL_IDS) {
      if (start) this.#expectVerified(id, start);
      const row = table.get(id);
      if (row?.isDeleted && row.by === connection && this.#statesSince(id, row.arrivedAt + 1)?.length === 1)
        this.#expectRight(id, 'since it was inserted while the audit looked');
    }

    const pass = state.destinations[0]?.audit?.pass;
    this.reached.savedPositions += Number((pass?.nextKey ?? pass?.position) !== undefined);
    this.reached.repaired += result!.audit.repaired;
    this.reached.deleted += result!.audit.deleted;
  }

  /** The state that a document had at that time, and all later ones. Undefined if its row has been damaged since. */
  #statesSince(id: number, since: number) {
    if ((this.world.damagedAt.get(id) ?? 0) >= since) return undefined;
    const writes = this.#writes.filter((write) => write.id === id);
    return writes.slice(writes.findLastIndex(({ time }) => time < since)).map(({ doc }) => doc);
  }

  /** After a pass, a row is at least as new as its document was when the pass began. */
  #expectVerified(id: number, start: { time: number; watermark: number }) {
    const states = this.#statesSince(id, start.time);
    if (!states || states.some((doc) => doc?.value === POISON)) return;
    // A document that changes meanwhile is left to a load if one will read it, and to the next pass if it comes or goes.
    const mayBeLeft = (doc?: Doc) => !doc || Number(doc.u) >= start.watermark - LOOKBACK;
    if (states.length > 1 && states.some(mayBeLeft)) return;
    expect(states, `row ${id} is wrong, although a pass has verified it`).toContainEqual(
      this.world.visible(id),
    );
  }

  /** A long wait inside a step counts as the audit's work, and it rests until the budget has paid for that. */
  #waitForBudget() {
    this.world.now = Math.max(this.world.now, Math.ceil(this.#paidUntil));
  }

  #isRepairing() {
    const connection = this.current?.connection;
    return connection?.isAuditing === true && connection.gates.some((gate) => gate.outlivesProcess);
  }

  #expectRight(id: number, when: string) {
    const doc = this.world.source.get(id);
    if (doc?.value !== POISON) expect(this.world.visible(id), `row ${id} is wrong, ${when}`).toEqual(doc);
  }
}
