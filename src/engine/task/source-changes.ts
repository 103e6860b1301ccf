// Reads from the cursor when each document of a batch has changed. It does so before any step can rename or drop it.
import type { Batch } from '../../plugin/batch.js';
import { type CursorValue, rank } from '../../plugin/cursor.js';
import { shortHash } from '../../plugin/helpers/digest.js';
import type { CollectorPlugin } from '../../plugin/state/collector.js';
import { type TimeScale, timeScale } from '../../state/cursor/time-scale.js';
import type { Task } from './protocol.js';

/** This many hexadecimal digits fit a double exactly. */
const REVISION_DIGITS = 13;

function revisionOf(value: CursorValue): number {
  const place = rank(value);
  if (typeof place !== 'string' && Math.abs(Number(place)) <= Number.MAX_SAFE_INTEGER) return Number(place);
  return parseInt(shortHash(String(place), REVISION_DIGITS), 16);
}

/** Text that does not have the cursor's format tells no time. */
function timeOn(scale: TimeScale | undefined, value: CursorValue): number {
  try {
    return scale?.timeOf(value) ?? NaN;
  } catch {
    return NaN;
  }
}

/** Leaves the changes that the reader has given, since those of a change log are more exact. */
export function withSourceChanges(
  batch: Batch,
  { history }: Pick<Task, 'history'>,
  collector: Pick<CollectorPlugin, 'cursorsOf'>,
): Batch {
  if (!history?.cursor || batch.changes) return batch;
  const { type, spec } = history.cursor;
  const scale = timeScale(type, spec);
  const times = new Float64Array(batch.length).fill(NaN);
  const revisions = times.slice();
  collector.cursorsOf(batch, spec.field, type).forEach((value, row) => {
    if (value === undefined) return;
    revisions[row] = typeof value === 'number' ? value : revisionOf(value);
    times[row] = typeof value === 'number' ? value : timeOn(scale, value);
  });
  return batch.withChanges({ times, revisions });
}
