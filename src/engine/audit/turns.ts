// Divides the audit's work among a job's streams: which small ones are compared whole, and who gets how much budget.
import { labelOf } from '../../plugin/state/label.js';
import { verifiedThrough } from '../../state/rules/destinations.js';
import { loadLastRunStart } from '../../state/store/job-values.js';
import { type LoadedState, loadStreams } from '../../state/store/revisions.js';
import type { StreamRun } from '../run/stream-run.js';
import type { AuditedTarget } from './audited-target.js';

/** A stream of up to this many documents is compared whole, outside the budget. */
export const SMALL_STREAM = 10_000;
/** One round compares this many small streams, or fewer once they have this many documents together. */
const STREAMS_PER_ROUND = 20;
const DOCUMENTS_PER_ROUND = 50_000;
/** Where runs repeat, a small stream is compared whole at most once in this many milliseconds. */
const MIN_INTERVAL = 60_000;
/** Beginning a comparison takes about as long as comparing this many documents. */
const FIXED_COST = 5000;

/** A run, or one minute of a run with --follow. */
interface Round {
  /** By label, the documents of each stream that has a turn. */
  turns: Map<string, number>;
  /** By label, the cost of a pass over each stream's audited destinations. */
  costs: Map<string, number>;
}

const sum = (values: Iterable<number>): number => [...values].reduce((a, b) => a + b, 0);

/** The sizes of a stream's audited destinations. */
function sizesOf({ state }: Pick<LoadedState, 'state'>): number[] {
  return state.destinations.flatMap(({ audit }) => audit?.documents ?? []);
}

const costOf = (stream: Pick<LoadedState, 'state'>): number =>
  sum(sizesOf(stream).map((size) => size + FIXED_COST));

function hasRoom(turns: Round['turns']): boolean {
  return turns.size < STREAMS_PER_ROUND && sum(turns.values()) < DOCUMENTS_PER_ROUND;
}

function isRecent(verifiedAt: number | undefined): boolean {
  return verifiedAt !== undefined && Math.abs(Date.now() - verifiedAt) < MIN_INTERVAL;
}

export class Turns {
  private current: { startedAt: number; round: Promise<Round> } | undefined;

  /** Whether a small stream is to be compared whole now. */
  async claim(audited: AuditedTarget): Promise<boolean> {
    if (audited.isRepeating && isRecent(audited.progress.verifiedThrough)) return false;
    const { turns } = await this.round(audited);
    const { label } = audited.run.inspection;
    // A stream that was not ranked, such as a new one, takes any room that is left.
    if (!turns.has(label) && hasRoom(turns)) turns.set(label, audited.progress.documents);
    return turns.has(label);
  }

  /** A destination's part of the job's budget, which is in proportion to its size. */
  async shareOfBudget(audited: AuditedTarget): Promise<number> {
    const { costs } = await this.round(audited);
    costs.set(audited.run.inspection.label, costOf(audited.run));
    return (audited.progress.documents + FIXED_COST) / sum(costs.values());
  }

  private round({ run, isRepeating }: AuditedTarget): Promise<Round> {
    const { current } = this;
    if (current && (!run.context.options.follow || isRecent(current.startedAt))) return current.round;
    this.current = { startedAt: Date.now(), round: planRound(run, isRepeating, current?.startedAt) };
    return this.current.round;
  }
}

/** Gives the turns to the small streams that were verified least recently. */
async function planRound(
  { context }: StreamRun,
  isRepeating: boolean,
  lastRound: number | undefined,
): Promise<Round> {
  const { store, job, options } = context;
  const streams = await loadStreams(store, job.name);
  // A stream that fails, or that the source no longer has, would keep its turn for ever. So only those are ranked that
  // have succeeded since the last round began.
  const since = lastRound ?? (await loadLastRunStart(store, job.name));
  const ranked = streams
    .filter(({ state }) => options.stream === undefined && (state.syncedThrough ?? 0) >= since)
    .filter((stream) => sizesOf(stream).length > 0 && Math.max(...sizesOf(stream)) <= SMALL_STREAM)
    .filter(({ state }) => !(isRepeating && isRecent(verifiedThrough(state))))
    .sort((a, b) => (verifiedThrough(a.state) ?? 0) - (verifiedThrough(b.state) ?? 0));

  const turns: Round['turns'] = new Map();
  for (const stream of ranked)
    if (hasRoom(turns)) turns.set(labelOf(stream.key), Math.max(...sizesOf(stream)));
  return { turns, costs: new Map(streams.map((stream) => [labelOf(stream.key), costOf(stream)])) };
}
