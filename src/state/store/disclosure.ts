// Which values of a stream may be shown outside `sync rejects list`. Each run saves this, because the status page
// reads only the state file and does not know what the job's steps do.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { isToken, type Watermark } from '../../plugin/changes.js';
import type { Json } from '../../plugin/helpers/json.js';
import { labelOf } from '../../plugin/state/label.js';
import type { JobValues, StateReader, StreamKey } from '../../plugin/state/store.js';
import { cursorJson } from '../cursor/cursor-text.js';

/** The optional keys are for the copy of the state. Earlier releases did not save them. */
export const disclosureSchema = z.object({
  /** The fields of the key. Empty if the stream has no key, or a step hides it. */
  keyFields: z.array(z.string()),
  /** Whether an unreadable row has those fields too. A row of a table has them, and a line of a file does not. */
  unreadableHasKey: z.boolean(),
  showsCursor: z.boolean(),
  /** False also if the cursor is only left out of a list of fields, which messages do not count as hiding it. */
  deliversCursor: z.boolean().optional(),
  /** Whether ranges and positions hold only keys and cursor values that may be shown. */
  showsPositions: z.boolean().optional(),
  /** Whether the job hides no value at all. */
  showsAllValues: z.boolean().optional(),
});

export type Disclosure = z.output<typeof disclosureSchema>;

const BEFORE_FIRST_RUN: Disclosure = { keyFields: [], unreadableHasKey: false, showsCursor: true };

const valueName = (key: StreamKey): string => `disclosure ${labelOf(key)}`;

export async function loadDisclosure(
  store: Pick<StateReader, 'jobValue'>,
  key: StreamKey,
): Promise<Disclosure> {
  return disclosureSchema.safeParse(await store.jobValue(key.job, valueName(key))).data ?? BEFORE_FIRST_RUN;
}

/** False until the stream has been inspected by this release. None of its state may leave the state file until then. */
export function isComplete({ showsPositions }: Disclosure): boolean {
  return showsPositions !== undefined;
}

export async function saveDisclosure(store: JobValues, key: StreamKey, current: Disclosure): Promise<void> {
  if (!isDeepStrictEqual(await loadDisclosure(store, key), current))
    await store.updateJobValue(key.job, valueName(key), () => current);
}

/** A watermark or an end of a window, as logs, results and the status page may show it. */
export function publicCursor(
  value: Watermark | null | undefined,
  { keyFields, showsCursor }: Disclosure,
): Json {
  if (value == null) return null;
  if (!isToken(value)) return showsCursor ? cursorJson(value) : '***';
  // A token's data can hold the key of the last changed document.
  return cursorJson(keyFields.length > 0 ? value : { $token: { time: value.$token.time } });
}
