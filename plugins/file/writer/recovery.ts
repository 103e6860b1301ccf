// Taking back what was written and never acknowledged.
import { resolve } from 'node:path';
import { formatNumber, shortHash, SyncError } from '../../../src/plugin/index.js';
import { cut, readPart, sizeOf } from './disk.js';
import type { Entry, Intent, Journal } from './journal.js';

const ENDING_BYTES = 4096;
export const OPENING_BYTES = 64;

export const START_OVER = 'To start over, move the file away and use `sync state reset`.';

export async function endingAt(path: string, length: number): Promise<string> {
  return shortHash(await readPart(path, Math.max(0, length - ENDING_BYTES), length));
}

/** How the file differs from its entry, if it does. */
export async function difference(path: string, { length, ending }: Entry): Promise<string | undefined> {
  const size = (await sizeOf(path)) ?? (length === 0 ? 0 : undefined);
  if (size === undefined) return 'is gone';
  if (size < length) return `has become shorter than the ${formatNumber(length)} bytes that were written`;
  if ((await endingAt(path, length)) !== ending) return 'was replaced';
  return size > length
    ? `has bytes after the first ${formatNumber(length)} that this job cannot tell for its own`
    : undefined;
}

export function changedMidPlan(name: string, how: string): SyncError {
  return new SyncError('permanent', `${name} ${how}, and the run that writes it is not finished.`, {
    fix: `Put the file back as the run left it, then run again. ${START_OVER}`,
  });
}

/** Whether the file ends within that write. */
async function endsIn(path: string, size: number, { start, end, opening }: Intent): Promise<boolean> {
  if (size < start || size > end) return false;
  const expected = Buffer.from(opening, 'base64').subarray(0, size - start);
  return expected.equals(await readPart(path, start, start + expected.length));
}

/** Cuts off what the last plan wrote beyond its checkpoint, but only if nothing else has been added since. */
export async function undo(journal: Journal, directory: string): Promise<void> {
  const { intent } = journal;
  if (!intent) return;
  const entry = journal.all.find(
    ({ name, plannedAt }) => name === intent.name && plannedAt === intent.plannedAt,
  );
  if (intent.end <= (entry?.length ?? intent.start)) return;
  const path = resolve(directory, intent.name);
  const size = await sizeOf(path);
  if (size === undefined || !(await endsIn(path, size, intent))) return;
  // Without an entry, as after a reset, only a write that stops short is known not to be acknowledged.
  if (entry ? (await endingAt(path, entry.length)) !== entry.ending : size === intent.end) return;
  const length = entry?.length ?? intent.start;
  // In this order, a crash in between leaves an intent that covers the same bytes.
  const opening = (await readPart(path, length, length + OPENING_BYTES)).toString('base64');
  await journal.announce({ ...intent, start: length, end: size, opening });
  await cut(path, length);
  await journal.announce({ ...intent, start: length, end: length, opening: '' });
}
