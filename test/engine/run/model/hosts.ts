// Several hosts, each with a state file of its own, and the table in which they keep the copy of the state.
import { setImmediate as settle } from 'node:timers/promises';
import { vi } from 'vitest';
import type { StateRow, StateTable } from '../../../../src/plugin/index.js';
import type { TakenOverStore } from './engine.js';
import { History } from './history.js';
import { type Connection, HOLDER_TIMEOUT, World } from './world.js';

export const HOSTS = 3;

class WorldWithCopy extends World {
  readonly #rows = new Map<string, StateRow & { writtenAt: number }>();

  override connect(connection: Connection) {
    return { ...super.connect(connection), stateTable: this.#stateTable(connection) };
  }

  #stateTable(connection: Connection): StateTable {
    return {
      id: 'model',
      location: 'model',
      readOtherJobs: async () => [],
      checkRights: async () => {},
      read: async (kinds) => {
        await connection.turn();
        const rows = [...this.#rows.values()].filter(({ kind }) => kinds.includes(kind));
        return rows.map((row) => ({ ...row, age: this.now - row.writtenAt }));
      },
      write: async (rows) => {
        const arrive = () => rows.forEach((row) => this.#store(row));
        // A write that timed out may still land, at any later time.
        await connection.turn(true).catch((error) => {
          this.lateInserts.push({ outlivesProcess: true, pass: arrive, fail() {} });
          throw error;
        });
        arrive();
      },
    };
  }

  #store(row: StateRow) {
    const id = `${row.kind} ${row.name}`;
    if (row.version >= (this.#rows.get(id)?.version ?? 0n))
      this.#rows.set(id, { ...row, writtenAt: this.now });
  }
}

export class HostsHistory extends History {
  protected override keepsWatermark = false;
  readonly #stores: TakenOverStore[];

  constructor(
    store: TakenOverStore,
    private readonly newStore: () => Promise<TakenOverStore>,
  ) {
    super(store, new WorldWithCopy());
    this.#stores = [store];
  }

  /** Makes the next process start on this host. None may be running. */
  async moveTo(host: number, isWiped: boolean) {
    if (isWiped || !this.#stores[host]) this.#stores[host] = await this.newStore();
    this.store = this.#stores[host];
  }

  /** Each process asks to write its heartbeat and its checkpoints. The request waits for its turn like any other. */
  async letHeartbeatsFire() {
    vi.advanceTimersByTime(HOLDER_TIMEOUT / 3);
    await settle();
  }
}
