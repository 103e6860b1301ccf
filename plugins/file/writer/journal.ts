// The journal records how much of a file is acknowledged, and which write was begun last. After a crash, it tells which
// bytes to cut off, so that each row is in the file once.
import { resolve } from 'node:path';
import { formatNumber, shortHash, type SinkContext, SyncError } from '../../../src/plugin/index.js';
import type { Column } from '../../common/text-rows/columns.js';
import { truncateFile, readPart, readSize } from './disk.js';

/** The acknowledged part of a file. It is kept in the plugin state, so it always matches the reader's position. */
export type Entry = {
  plannedAt: number;
  name: string;
  length: number;
  /** A hash of the last bytes, which identifies the file. Unlike an inode, it survives a copy. */
  ending: string;
  /** A hash of the options that must not change within a file. */
  style: string;
  columns: Column[] | null;
  /**
   * The line end that must be written before the next row, if the file lacks one. It is null until the header is
   * written.
   */
  lead: string | null;
  /** Whether it holds rows of this plan. */
  hasRows: boolean;
};

/**
 * The last write that was begun. It is kept in the shared state, which never rolls back. After a crash, it tells the
 * sink's own bytes from those of another program.
 */
type Intent = {
  plannedAt: number;
  name: string;
  start: number;
  end: number;
  /** Base64 of its first bytes. */
  opening: string;
};

/**
 * Each kind of plan has its own entry, because a backfill or a retry of rejects may run before a crashed ordinary plan
 * resumes.
 */
type PlanSlot = 'ordinary' | 'backfill' | 'keys';

const ENTRIES = 'files';
/**
 * Holds the intent's key in the shared state. After the writer is renamed, this still leads to the intent under its old
 * name.
 */
const INTENT_KEY = 'intent';

export class Journal {
  private constructor(
    private readonly context: SinkContext,
    private entries: Partial<Record<PlanSlot, Entry>>,
    public intent: Intent | undefined,
  ) {}

  static async load(context: SinkContext): Promise<Journal> {
    const { state, shared } = context;
    const entries = (await state.get(ENTRIES)) ?? {};
    const intent = await shared.get(((await state.get(INTENT_KEY)) ?? intentKey(context)) as string);
    state.set(INTENT_KEY, intentKey(context));
    return new Journal(context, entries as Journal['entries'], intent as Intent | undefined);
  }

  get all(): Entry[] {
    return Object.values(this.entries);
  }

  /**
   * Records an entry, which is saved with the next checkpoint. The entries of other plans that were equal to `before`
   * move forward with it.
   */
  record(entry: Entry, before: Entry): void {
    const { kind } = this.context.run;
    const { length, ending, columns, lead } = entry;
    const follows = (other: Entry): boolean =>
      other.name === before.name && other.ending === before.ending && other.length === before.length;
    const entries = { ...this.entries };
    for (const [slot, other] of Object.entries(entries))
      if (follows(other)) entries[slot as PlanSlot] = { ...other, length, ending, columns, lead };
    this.entries = { ...entries, [kind === 'backfill' || kind === 'keys' ? kind : 'ordinary']: entry };
    this.context.state.set(ENTRIES, this.entries);
  }

  /** Records a write before it begins. The intent is saved at once. */
  async announce(intent: Intent): Promise<void> {
    await this.context.shared.update(intentKey(this.context), () => intent);
    this.intent = intent;
  }
}

function intentKey({ run: { node, reader, stream } }: SinkContext): string {
  return `file/${node}/${reader}/${stream}`;
}

const ENDING_BYTES = 4096;
export const OPENING_BYTES = 64;

export const START_OVER = 'To start over, move the file away and use `sync state reset`.';

export async function hashEnding(path: string, length: number): Promise<string> {
  return shortHash(await readPart(path, Math.max(0, length - ENDING_BYTES), length));
}

/**
 * Says how the file differs from its entry, if it does. The text continues a sentence that starts with the file's name.
 */
export async function findDifference(path: string, { length, ending }: Entry): Promise<string | undefined> {
  const size = (await readSize(path)) ?? (length === 0 ? 0 : undefined);
  if (size === undefined) return 'is gone';
  if (size < length) return `has become shorter than the ${formatNumber(length)} bytes that were written`;
  if ((await hashEnding(path, length)) !== ending) return 'was replaced';
  if (size === length) return undefined;
  return `has bytes after the first ${formatNumber(length)} that this job cannot tell for its own`;
}

export function changedMidPlan(name: string, how: string): SyncError {
  return new SyncError('permanent', `${name} ${how}, and the run that writes it is not finished.`, {
    fix: `Put the file back as the run left it, then run again. ${START_OVER}`,
  });
}

/** Whether the file's last bytes are the whole or the start of that write. */
async function endsWithinWrite(path: string, size: number, intent: Intent): Promise<boolean> {
  const { start, end, opening } = intent;
  if (size < start || size > end) return false;
  const expected = Buffer.from(opening, 'base64').subarray(0, size - start);
  return expected.equals(await readPart(path, start, start + expected.length));
}

/** Cuts off what the last plan wrote beyond its checkpoint, but only if nothing else has been added since. */
export async function undoUnacknowledged(journal: Journal, directory: string): Promise<void> {
  const { intent } = journal;
  if (!intent) return;
  const entry = journal.all.find(
    ({ name, plannedAt }) => name === intent.name && plannedAt === intent.plannedAt,
  );
  if (intent.end <= (entry?.length ?? intent.start)) return;
  const path = resolve(directory, intent.name);
  const size = await readSize(path);
  if (size === undefined || !(await endsWithinWrite(path, size, intent))) return;
  // Without an entry, as after a reset, a complete write may have been acknowledged. Only an incomplete one is cut off.
  if (entry ? (await hashEnding(path, entry.length)) !== entry.ending : size === intent.end) return;
  const length = entry?.length ?? intent.start;
  // The intent is widened before the cut, so that after a crash in between it still covers the bytes to cut off.
  const opening = (await readPart(path, length, length + OPENING_BYTES)).toString('base64');
  await journal.announce({ ...intent, start: length, end: size, opening });
  await truncateFile(path, length);
  await journal.announce({ ...intent, start: length, end: length, opening: '' });
}
