// How a stream's rejects go into the copy, and how they come back into a state file. These are pure functions.
import type { RejectSummary } from '../../plugin/state/store.js';
import { isSameRejection, WITHHELD_DIGEST } from '../rules/rejects.js';
import type { Disclosure } from '../store/disclosure.js';
import { decodeDocument, publicParts } from '../store/reject-format.js';

/** What the copy keeps of a reject. */
export type CopiedReject = Omit<RejectSummary, 'reason' | 'run'> & { summary: string };

/** A stream's rejects, as its state file is to have them. */
export interface MergedRejects {
  rejects: RejectSummary[];
  /** The keys of those whose documents the state file has. */
  storedDocuments: Set<string>;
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

/** The part has one reject on each line. */
export function parseRejects(part: string): CopiedReject[] {
  return part === '' ? [] : part.split('\n').map((line) => JSON.parse(line) as CopiedReject);
}

const byKey = <Reject extends { key: string }>(rejects: Reject[]): Map<string, Reject> =>
  new Map(rejects.map((reject) => [reject.key, reject]));

/** The copy's rejects replace the stored ones. One that has not changed keeps its document and its full reason. */
export function replaceRejects(stored: RejectSummary[], copied: CopiedReject[]): MergedRejects {
  const own = byKey(stored);
  const storedDocuments = new Set<string>();
  const rejects = copied.map((reject) => {
    const { key, status, time, summary } = reject;
    const same = own.get(key);
    if (!same || !isSameRejection(reject, same)) return { ...reject, reason: summary, run: null };
    storedDocuments.add(key);
    // A dismissal with --local holds.
    return same.status === 'dismissed' && same.time > time ? same : { ...same, status, time };
  });
  return { rejects, storedDocuments };
}

/** The keys of the stored rejects that an operator has dismissed on another host, and that have not changed since. */
export function dismissedElsewhere(stored: RejectSummary[], copied: CopiedReject[]): string[] {
  const dismissed = byKey(copied.filter(({ status }) => status === 'dismissed'));
  return stored.flatMap((own) => {
    const other = dismissed.get(own.key);
    return other && own.status !== 'dismissed' && isSameRejection(other, own) ? own.key : [];
  });
}
