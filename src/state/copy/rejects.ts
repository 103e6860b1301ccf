// How a stream's rejects go into the copy, and how they come back into a state file.
import type { RejectSummary, StateReader, StreamKey } from '../../plugin/state/store.js';
import { isSameRejection, WITHHELD_DIGEST } from '../rules/rejects.js';
import type { Disclosure } from '../store/disclosure.js';
import { decodeDocument, publicParts } from '../store/reject-format.js';

/** What the copy keeps of a reject. */
export type CopiedReject = Omit<RejectSummary, 'reason' | 'run'> & { summary: string };

/** A reject as the state file is to have it. */
export interface MergedReject {
  reject: RejectSummary;
  /** The same reject as the file has it now, with its document. Absent if the file has none, or one of another state. */
  stored?: RejectSummary;
}

/** Undefined if the reject's key is hidden, or holds more of the document than its key fields. */
export function publicReject(reject: RejectSummary, disclosure: Disclosure): CopiedReject | undefined {
  const { key, status, time } = reject;
  const { keyFields, unreadableHasKey, showsAllValues } = disclosure;
  const isUnreadable = reject.digest === '';
  if (keyFields.length === 0 || (isUnreadable && !unreadableHasKey)) return undefined;
  if (!Object.keys(decodeDocument(key)).every((name) => keyFields.includes(name))) return undefined;
  // A hidden value can be guessed from the hash of its document.
  const digest = showsAllValues || isUnreadable ? reject.digest : WITHHELD_DIGEST;
  return { key, status, time, digest, ...publicParts(reject) };
}

/** The part has one reject on each line. There may be very many, so they are parsed one at a time. */
function* parseRejects(part: string): Generator<CopiedReject> {
  for (const [line] of part.matchAll(/[^\n]+/g)) yield JSON.parse(line) as CopiedReject;
}

/** The copy's rejects, which replace the stored ones. One that has not changed keeps its document and its full reason. */
export function* mergeRejects(
  part: string,
  all: ReadonlyMap<string, RejectSummary>,
): Generator<MergedReject> {
  for (const copied of parseRejects(part)) {
    const { key, status, time, summary } = copied;
    const stored = all.get(key);
    if (!stored || !isSameRejection(copied, stored))
      yield { reject: { ...copied, reason: summary, run: null } };
    // A dismissal with --local holds.
    else if (stored.status === 'dismissed' && stored.time > time) yield { reject: stored, stored };
    else yield { reject: { ...stored, status, time }, stored };
  }
}

/** The keys of the stored rejects that an operator has dismissed on another host, and that have not changed since. */
export function dismissedElsewhere(part: string, all: ReadonlyMap<string, RejectSummary>): string[] {
  const keys: string[] = [];
  for (const { reject, stored } of mergeRejects(part, all))
    if (reject.status === 'dismissed' && stored && stored.status !== 'dismissed') keys.push(reject.key);
  return keys;
}

export async function loadRejectsByKey(
  store: StateReader,
  key: StreamKey,
): Promise<Map<string, RejectSummary>> {
  const all = new Map<string, RejectSummary>();
  for await (const reject of store.eachReject(key)) all.set(reject.key, reject);
  return all;
}
