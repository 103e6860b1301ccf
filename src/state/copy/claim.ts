// One process's claim to write a job, in a table that has no compare-and-set.
//
// Each claim has a rank above all that its process has seen, and every row that it writes has that rank in its version.
// So the rows of a claim that was overtaken can never replace those of its successor.
//
// Both sides write first and read afterwards. A holder writes its records, and then reads whether it is still the holder.
// A successor writes its claim, and then reads whether the records have changed. So at least one of them sees the other:
// either the holder stops before it writes a row, or the successor starts again from the holder's records.
import { randomInt, randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import type { StateTable } from '../../plugin/state/table.js';
import { machineId, otherLiveHolder } from './holder.js';
import { type Copy, holderRow, type NewRow, readCopy } from './records.js';

/** From its lowest bits up, a version has a count of writes, a random number that breaks ties, and a count of claims. */
const WRITE_BITS = 48n;
const RANDOM_BITS = 32n;

function firstVersionAbove(version: bigint): bigint {
  const claims = (version >> (WRITE_BITS + RANDOM_BITS)) + 1n;
  return ((claims << RANDOM_BITS) | BigInt(randomInt(2 ** Number(RANDOM_BITS)))) << WRITE_BITS;
}

function recordDigests({ job, streams }: Copy): unknown {
  return [job?.digest, new Map([...streams].map(([label, { digest }]) => [label, digest]))];
}

export class Claim {
  readonly author = randomUUID();
  private readonly process = { pid: process.pid, host: hostname(), since: Date.now(), machine: machineId() };
  /** The version of its last write. Absent until it has tried to claim the job. */
  private version: bigint | undefined;

  constructor(
    private readonly table: StateTable,
    /** How many milliseconds after its last write another host may take over. */
    private readonly timeout: number,
  ) {}

  /** Whether the table may name this process as the holder. */
  get needsRelease(): boolean {
    return this.version !== undefined;
  }

  /** Returns false if another host is running the job, or has changed the copy since it was read as `loaded`. */
  async take(loaded: Copy, ownAuthors: readonly string[]): Promise<boolean> {
    const isUnchanged = (copy: Copy): boolean =>
      isDeepStrictEqual(recordDigests(copy), recordDigests(loaded));
    const before = await readCopy(this.table, 'records');
    if (otherLiveHolder(before, ownAuthors) || !isUnchanged(before)) return false;
    this.version = firstVersionAbove(before.greatestVersion);
    await this.write([], { hasEnded: false });
    const after = await readCopy(this.table, 'records');
    return this.isOnTop(after) && isUnchanged(after);
  }

  /** Writes the rows together with a heartbeat. Returns false if another host has taken the job over. */
  async renew(rows: readonly NewRow[]): Promise<boolean> {
    await this.write(rows, { hasEnded: false });
    return this.isOnTop(await readCopy(this.table, 'holder'));
  }

  /** Writes the last rows, and frees the job. It does no harm after another host has taken over. */
  async release(rows: readonly NewRow[]): Promise<void> {
    await this.write(rows, { hasEnded: true });
    this.version = undefined;
  }

  /** For a run that has written nothing else. Its rows lose to those of any claim that was made since `loaded` was read. */
  writeUnclaimed(rows: readonly NewRow[], loaded: Copy): Promise<void> {
    return this.table.write(rows.map((row) => ({ ...row, version: loaded.greatestVersion + 1n })));
  }

  private isOnTop({ greatestVersion }: Copy): boolean {
    return greatestVersion <= this.version!;
  }

  private write(rows: readonly NewRow[], { hasEnded }: { hasEnded: boolean }): Promise<void> {
    const { author, timeout } = this;
    const version = (this.version = this.version! + 1n);
    const heartbeat = holderRow({ author, ...this.process, timeout, hasEnded });
    return this.table.write([...rows, heartbeat].map((row) => ({ ...row, version })));
  }
}
