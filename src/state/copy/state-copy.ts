// Keeps one job's state file and its copy in step, while a process holds that file's lock.
//
// Each record in the copy is a revision of some host's state file, so the copy never runs ahead of the rows. It may lag
// behind them, under one rule: before a row is written, the stream's record must say that rows are in flight.
import pLimit from 'p-limit';
import { SyncError } from '../../plugin/errors.js';
import { labelOf } from '../../plugin/state/label.js';
import type {
  JobValues,
  Lease,
  LockHolder,
  StateReader,
  StateWriter,
  StreamKey,
} from '../../plugin/state/store.js';
import type { StateTable } from '../../plugin/state/table.js';
import { loadDisclosure } from '../store/disclosure.js';
import { succeededThrough } from '../store/job-values.js';
import { loadStream } from '../store/revisions.js';
import { captureJob, captureStream } from './capture.js';
import { Claim } from './claim.js';
import { type Comparison, compareWithCopy } from './compare.js';
import { otherLiveHolder } from './holder.js';
import { updateLink } from './link.js';
import { differsOnlyInProgress } from './progress.js';
import {
  type Copy,
  digestParts,
  jobRow,
  type NewRow,
  NO_PARTS,
  PARTS,
  recordDigests,
  type StreamRecord,
  streamRow,
} from './records.js';
import { restore } from './restore.js';
import { publicState } from './withhold.js';

/** A stream's record reserves the generations of this many milliseconds, and at least this many generations. */
const RESERVED_TIME = 30_000;
const RESERVED_GENERATIONS = 1000;

/** Stands for the digest of a part after a write that may or may not have been stored. */
const UNKNOWN = '?';

export interface CopySettings {
  job: string;
  /** The job's file, if it is on this disk. */
  file: string | undefined;
  withPluginState: boolean;
  /** How many milliseconds after the last heartbeat another host may take over. */
  timeout: number;
}

/** Thrown once another host has taken the job over, or has changed its state. `StateCopy.load` starts again from there. */
export class Overtaken extends SyncError {
  constructor(job: string) {
    super('busy', `Another host has taken job ${job} over.`, { fix: 'Run the command again.' });
  }
}

/** What this process knows of one stream in the copy. */
interface CopiedStream {
  /** Its record, with the digests of the parts that the table has. */
  record?: StreamRecord;
  /** Present if this process has changed its state. */
  key?: StreamKey;
  isChanged?: boolean;
  /** Set once it is to be written. Its records then say that rows are in flight, until the last one. */
  isWritten?: boolean;
  /** The generation that its record in the table has reserved. */
  reserved?: number;
}

export class StateCopy {
  private readonly claim: Claim;
  private lease!: Lease;
  private basis!: Copy;
  private ownAuthors: string[] | undefined;
  private streams = new Map<string, CopiedStream>();
  private status: 'unclaimed' | 'holding' | 'overtaken' = 'unclaimed';
  /** A stream's state is read in several steps, and no commit may come between them. */
  private readonly storeAccess = pLimit(1);
  private readonly tableAccess = pLimit(1);
  /** The write that is waiting for its turn. It will include all changes until then, so callers can share it. */
  private nextWrite: Promise<void> | undefined;

  constructor(
    private readonly store: StateReader & StateWriter,
    private readonly table: StateTable,
    private readonly settings: CopySettings,
  ) {
    this.claim = new Claim(table, settings.timeout);
  }

  get isHolding(): boolean {
    return this.status === 'holding';
  }

  /** The streams whose state this process has changed since `load`. */
  get changedStreams(): StreamKey[] {
    return [...this.streams.values()].flatMap(({ key }) => key ?? []);
  }

  /** The job's lock must be taken through this writer, which notes each change. It waits for `afterCommit`. */
  writer(afterCommit?: (keys: StreamKey[], isCheckpoint: boolean) => Promise<void>): StateWriter {
    const { store } = this;
    const change = <Result>(keys: StreamKey[], work: () => Promise<Result>): Promise<Result> =>
      this.storeAccess(() => {
        for (const key of keys) Object.assign(this.stream(key), { key, isChanged: true });
        return work();
      });
    const values: JobValues = {
      jobValue: (job, name) => store.jobValue(job, name),
      updateJobValue: (job, name, update) => store.updateJobValue(job, name, update),
    };
    const lock = async (job: string, timeout: number): Promise<Lease> => {
      const lease = (this.lease = await store.lock(job, timeout));
      return {
        holder: lease.holder,
        async commit(commits) {
          const keys = commits.map(({ key }) => key);
          const revisions = await change(keys, () => lease.commit(commits));
          await afterCommit?.(keys, commits[0]?.reason === 'progress');
          return revisions;
        },
        dismiss: (key, rejectKeys) => change([key], () => lease.dismiss(key, rejectKeys)),
        nextGeneration: (key, floor) => lease.nextGeneration(key, floor),
        transaction: (work) => lease.transaction(work),
        startRun: (startedAt) => lease.startRun(startedAt),
        finishRun: (id, summary) => lease.finishRun(id, summary),
        release: () => lease.release(),
      };
    };
    return { ...values, lock };
  }

  /**
   * Restores what is newer in the copy, and returns that. If another host is running the job, it changes nothing and
   * returns that holder instead. No stream may be open.
   */
  load(): Promise<{ holder: LockHolder } | { restored: Comparison }> {
    const { store, table, lease, claim } = this;
    const { job, file } = this.settings;
    return this.tableAccess(async () => {
      const comparison = await compareWithCopy(store, table, job);
      const { copy, link } = comparison;
      // Later, the link may name a process that has taken this file's lock from this one.
      this.ownAuthors ??= [claim.author, ...link.authors];
      const holder = otherLiveHolder(copy, this.ownAuthors);
      if (holder) return { holder };

      const authors = this.ownAuthors.filter((each) => each === claim.author || each === copy.holder?.author);
      await lease.transaction(async () => {
        await restore(store, lease, job, comparison);
        const kept = { location: table.location, file };
        await updateLink(store, job, { seen: recordDigests(copy), authors, hasOwnChanges: false, kept });
      });
      this.basis = { ...copy, parts: new Map() };
      this.status = 'unclaimed';
      this.streams = new Map([...copy.streams].map(([label, record]) => [label, { record }]));
      for (const { key, record } of comparison.streams)
        this.stream(key).record = { ...record, parts: digestParts(copy.parts.get(labelOf(key)) ?? NO_PARTS) };
      return { restored: comparison };
    });
  }

  /** Makes this process the job's holder, if it is not yet. */
  hold(): Promise<void> {
    return this.isHolding ? Promise.resolve() : this.tableAccess(() => this.takeClaim());
  }

  /** Resolves once rows of the stream may be written, under any generation that it has had so far. */
  async announceRows(key: StreamKey): Promise<void> {
    const stream = this.stream(key);
    if (this.isHolding && (stream.reserved ?? -1) >= ((await this.store.generation(key)) ?? 0)) return;
    Object.assign(stream, { key, isChanged: true, isWritten: true });
    await this.save();
  }

  /** Whether the copy may learn of the stream's newest revision later. */
  async lacksOnlyProgress(key: StreamKey): Promise<boolean> {
    const { record } = this.stream(key);
    const { state } = await loadStream(this.store, key);
    const shown = publicState(state, await loadDisclosure(this.store, key));
    return record !== undefined && differsOnlyInProgress(record.newest.state, shown);
  }

  /** Writes all changes so far and a heartbeat, as the job's holder. */
  save(): Promise<void> {
    return (this.nextWrite ??= this.tableAccess(async () => {
      await this.takeClaim().finally(() => (this.nextWrite = undefined));
      if (!(await this.writeRecords({ isLast: false }, (rows) => this.claim.renew(rows)))) this.giveWay();
    }));
  }

  /** Writes the last records, and frees the job. If the job was never held, this is the only write. */
  close(): Promise<void> {
    const { claim } = this;
    return this.tableAccess(async () => {
      if (this.status === 'overtaken' || this.changedStreams.length === 0) return this.release();
      // A holder that has not ended may only be frozen. It must lose its claim before its records are replaced.
      if (this.basis.holder?.hasEnded !== true) await this.takeClaim();
      await this.writeRecords({ isLast: true }, async (rows) => {
        await (this.isHolding ? claim.release(rows) : claim.writeUnclaimed(rows, this.basis));
        return true;
      });
    });
  }

  /** Frees the job, and writes no record. No other write may be under way. */
  async release(): Promise<void> {
    if (this.claim.needsRelease) await this.claim.release([]);
  }

  private stream(key: StreamKey): CopiedStream {
    const label = labelOf(key);
    if (!this.streams.has(label)) this.streams.set(label, {});
    return this.streams.get(label)!;
  }

  private async takeClaim(): Promise<void> {
    if (this.isHolding) return;
    if (this.status === 'overtaken' || !(await this.claim.take(this.basis, this.ownAuthors!))) this.giveWay();
    this.status = 'holding';
    await updateLink(this.store, this.settings.job, { isRefusalKnown: undefined });
  }

  private giveWay(): never {
    this.status = 'overtaken';
    throw new Overtaken(this.settings.job);
  }

  /** Returns what `write` returns: whether the records count. */
  private async writeRecords(
    { isLast }: { isLast: boolean },
    write: (rows: NewRow[]) => Promise<boolean>,
  ): Promise<boolean> {
    const { rows, written } = await this.storeAccess(() => this.capture(isLast));
    try {
      if (!(await write(rows))) return false;
    } catch (error) {
      const parts = { rejects: UNKNOWN, fingerprints: UNKNOWN, pluginState: UNKNOWN };
      for (const stream of written.keys())
        Object.assign(stream, { isChanged: true, record: stream.record && { ...stream.record, parts } });
      throw error;
    }
    for (const [stream, update] of written) Object.assign(stream, update);
    return true;
  }

  private async capture(
    isLast: boolean,
  ): Promise<{ rows: NewRow[]; written: Map<CopiedStream, CopiedStream> }> {
    const { store } = this;
    const { job, withPluginState } = this.settings;
    const common = { author: this.claim.author, withPluginState, withFingerprints: isLast };
    const jobRecord = await captureJob(store, job, common);
    const { omitsSharedState } = jobRecord;
    const rows = [jobRow(jobRecord, succeededThrough(jobRecord.successes))];
    const written = new Map<CopiedStream, CopiedStream>();
    for (const [label, stream] of this.streams) {
      const { key, record: earlier, isChanged, isWritten } = stream;
      if (!key || !(isChanged || isLast)) continue;
      stream.isChanged = false;
      const reserved = isWritten && !isLast ? await this.generationToReserve(key) : undefined;
      const request = { ...common, omitsSharedState, earlier, reservedGeneration: reserved };
      const captured = await captureStream(store, key, request);
      if (!captured) continue;
      const { record, parts } = captured;
      const changedParts = PARTS.filter((part) => record.parts[part] !== (earlier?.parts ?? NO_PARTS)[part]);
      rows.push(streamRow(label, record));
      for (const kind of changedParts) rows.push({ kind, name: label, value: parts[kind] });
      written.set(stream, { record, reserved });
    }
    return { rows, written };
  }

  /** A host that takes over starts above this generation. So its rows win even if its clock is behind this host's. */
  private async generationToReserve(key: StreamKey): Promise<number> {
    const generation = (await this.store.generation(key)) ?? 0;
    return Math.max(
      Date.now() + RESERVED_TIME,
      generation + RESERVED_GENERATIONS,
      this.stream(key).reserved ?? 0,
    );
  }
}
