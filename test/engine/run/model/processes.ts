import { setImmediate as settle, setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import type { StreamResult } from '../../../../src/engine/runtime/result.js';
import type { Pipeline } from '../../../../src/job/job.js';
import { rank } from '../../../../src/plugin/cursor.js';
import type { StreamState } from '../../../../src/state/schema.js';
import { loadStream } from '../../../../src/state/store/revisions.js';
import { KEY, runEngine, type Launch, type TakenOverStore } from './engine.js';
import { Connection, type Gate, type World } from './world.js';

export interface Process {
  connection: Connection;
  stop: AbortController;
  launch: Launch;
  result?: StreamResult;
}

/** Starts, steps and interrupts the engine's processes. A subclass says what a run that succeeds has promised. */
export abstract class Processes<Model extends World> {
  protected current?: Process;
  protected watermark = -Infinity;
  /** False if the state may be replaced by an older copy. */
  protected keepsWatermark = true;
  /** Inserts that timed out, and the requests of frozen and dead processes. */
  readonly #leftBehind: Gate[][];

  constructor(
    protected store: TakenOverStore,
    readonly world: Model,
    private readonly settings: Partial<Pipeline>,
  ) {
    this.#leftBehind = [world.lateInserts];
  }

  protected abstract onStart(): void;
  protected abstract onSuccess(process: Process, state: StreamState): Promise<void> | void;

  /** Lets one of the running process's requests through, or fails it. With none running, starts one. */
  async step(choice: number, outcome: 'pass' | 'fail', launch: Launch) {
    if (this.current) await this.#release(this.current.connection.gates, choice, outcome);
    else await this.#start(launch);
    await this.check();
  }

  /** Steps until the running process, or else a new one, has ended. */
  async finish(choice: number, launch: Launch) {
    do await this.step(choice, 'pass', launch);
    while (this.current);
  }

  async interrupt(how: 'crash' | 'freeze' | 'signal') {
    if (!this.current) return;
    const { connection, stop } = this.current;
    const { gates } = connection;
    if (how === 'signal') stop.abort(new Error('signal'));
    else {
      this.#leftBehind.push(how === 'freeze' ? gates : gates.filter((gate) => gate.outlivesProcess));
      connection.isAbandoned = true;
      this.current = undefined;
    }
    await settle();
    await this.check();
  }

  /** A frozen process goes on for a while, or a dead one's insert lands. */
  async wake(choice: number, steps: number) {
    const gates = this.#leftBehind[choice % this.#leftBehind.length] ?? [];
    for (let step = 0; step < steps && gates.length > 0; step++) await this.#release(gates, choice, 'pass');
    await this.check();
  }

  /** Lets one request through of the process that has frozen last. */
  wakeLatest() {
    return this.wake(
      Math.max(
        0,
        this.#leftBehind.findLastIndex((gates) => gates.length > 0),
      ),
      1,
    );
  }

  async wakeAll() {
    for (const choice of this.#leftBehind.keys()) await this.wake(choice, Infinity);
  }

  /** Runs after every step. Returns the saved state. */
  protected async check(): Promise<StreamState> {
    const { state } = await loadStream(this.store, KEY);
    const time = state.watermark === null ? -Infinity : Number(rank(state.watermark));
    if (this.keepsWatermark) expect(time, 'the watermark moved back').toBeGreaterThanOrEqual(this.watermark);
    expect(time, 'the watermark is in the future').toBeLessThanOrEqual(this.world.now);
    this.watermark = time;

    const process = this.current;
    if (!process?.result) return state;
    const { result, connection } = process;
    this.#leftBehind.push(connection.gates);
    this.current = undefined;
    if (result.error && result.errorKind !== 'busy') expect(result.error).toMatch(/^An outage/);
    if (result.status !== 'succeeded') return state;
    expect(result.read).toBe(result.written + result.unchanged + result.rejected);
    await this.onSuccess(process, state);
    return state;
  }

  async #start(launch: Launch) {
    this.onStart();
    const connection = new Connection(this.world.now);
    const process: Process = { connection, stop: new AbortController(), launch };
    this.current = process;
    const plugins = this.world.connect(connection);
    void runEngine(this.store, plugins, this.settings, launch, process.stop.signal).then(
      (result) => (process.result = result),
    );
    while (connection.gates.length === 0 && !process.result) await settle();
  }

  async #release(gates: Gate[], choice: number, outcome: 'pass' | 'fail') {
    gates.splice(choice % gates.length, 1)[0]?.[outcome]();
    await settle();
    // Outlasts the engine's pause before it tries again.
    if (outcome === 'fail') await sleep(1);
  }
}
