// What a comparison tells its caller. These shapes are the `--json` output: keys are only ever added.
import type { Json } from '../../plugin/helpers/json.js';
import { addTo } from '../../plugin/state/collector.js';
import type { Disclosure } from '../../state/store/disclosure.js';
import { publicKey } from '../runtime/reject-format.js';
import type { Kind, Verdict } from './confirm.js';

const SAMPLES_PER_KIND = 10;

export interface Totals extends Record<Kind, number> {
  /** The source's documents, and the destination's rows. */
  compared: number;
  rows: number;
  /** Differences that were repaired, and then found to be gone. */
  repaired: number;
}

export interface Tally extends Totals {
  /** In how many rows each column differs. */
  fields: Record<string, number>;
  /** A sample's key is null if a step on the way to another writer hides it. */
  samples: { kind: Kind; key: Json; fields: string[]; reason: string | null }[];
}

export function noTotals(): Totals {
  return { compared: 0, rows: 0, missing: 0, different: 0, extra: 0, pending: 0, rejected: 0, repaired: 0 };
}

export function emptyTally(): Tally {
  return { ...noTotals(), fields: Object.create(null) as Tally['fields'], samples: [] };
}

export function count(tally: Tally, { kind, key, fields, reason }: Verdict, disclosure: Disclosure): void {
  if (tally[kind]++ < SAMPLES_PER_KIND)
    tally.samples.push({ kind, key: publicKey(key, disclosure), fields, reason: reason ?? null });
  if (kind === 'different') for (const field of fields) addTo(tally.fields, { [field]: 1 });
}

export function differencesLeft({ missing, different, extra, repaired }: Totals): number {
  return missing + different + extra - repaired;
}
