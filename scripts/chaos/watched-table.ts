import type { Random } from '../sample/random.js';
import type { Rig } from './rig.js';
import type { Since } from './traffic.js';

const DAMAGE_ONE_IN = 5;
const MOST_LOST_KEYS = 100;
const MOST_PARTS = 30;

/** Takes rows from the live table between runs, and finds the tombstones that no run should have written. */
export class WatchedTable {
  readonly damage = { lostRanges: 0, lostParts: 0 };
  readonly #tombstones = new Set<string>();
  readonly #name: string;

  constructor(
    private readonly rig: Rig,
    private readonly random: Random,
    private readonly documents: number,
  ) {
    this.#name = rig.table('live');
  }

  get tombstones() {
    return this.#tombstones.size;
  }

  /** A merge would remove a wrong tombstone once its document is sent again. This setting outlasts a restart. */
  async stopMerges() {
    await this.rig.sql(
      `ALTER TABLE ${this.#name} MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 1`,
    );
  }

  /** The keys with a tombstone that no earlier call saw, although their documents have been there all along. */
  async wronglyDeleted({ hasStayed }: Since): Promise<number[]> {
    const rows = await this.rig.sql(`SELECT _id, _version FROM ${this.#name} WHERE _deleted`);
    const fresh = rows.filter(({ _id, _version }) => !this.#tombstones.has(`${_id} ${_version}`));
    for (const { _id, _version } of fresh) this.#tombstones.add(`${_id} ${_version}`);
    return fresh.map(({ _id }) => Number(_id)).filter(hasStayed);
  }

  /** Call it right after `wronglyDeleted`, since it removes tombstones. */
  async damageAndMerge() {
    const { sql } = this.rig;
    const parts = await sql(
      `SELECT name FROM system.parts WHERE active AND database || '.' || table = '${this.#name}' ORDER BY rows DESC`,
    );
    if (this.random.below(DAMAGE_ONE_IN) === 0) {
      // The largest part stays. Without it, the deletes that are due could be more than `deletes.maxShare` allows.
      if (parts.length > 1 && this.random.below(2) === 0)
        await this.#losePart(this.random.pick(parts.slice(1)).name);
      else await this.#loseRange();
    }
    if (parts.length > MOST_PARTS) await sql(`OPTIMIZE TABLE ${this.#name} FINAL`);
  }

  /** Older rows of the part's keys come back, as they do from a backup. So do rows that it had deleted. */
  async #losePart(name: unknown) {
    await this.rig.sql(`ALTER TABLE ${this.#name} DROP PART '${name}'`);
    this.damage.lostParts++;
  }

  /** The job's table has one partition, so a range of keys stands for a lost one. */
  async #loseRange() {
    const from = this.random.below(this.documents);
    const keys = `_id BETWEEN ${from} AND ${from + this.random.below(MOST_LOST_KEYS)}`;
    // The setting that stops merges also stops this statement.
    await this.rig.sql(`ALTER TABLE ${this.#name} RESET SETTING max_bytes_to_merge_at_max_space_in_pool`);
    await this.rig.sql(`ALTER TABLE ${this.#name} DELETE WHERE ${keys} SETTINGS mutations_sync = 1`);
    await this.stopMerges();
    this.damage.lostRanges++;
  }
}
