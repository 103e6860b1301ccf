// The journal records how much of a file is acknowledged, and which write was begun last. After a crash, it tells which
// bytes to cut off, so that each row is in the file once.
import { resolve } from 'node:path';
import { formatNumber, shortHash, type SinkContext, SyncError } from '../../../src/plugin/index.js';
import type { Column } from '../../common/text-rows/columns.js';
import { cut, readPart, sizeOf } from './disk.js';

/** A file as far as it is acknowledged. It is in the private area, so it matches the reader's position. */
export type Entry = {
  plannedAt: number;
  name: string;
  length: number;
  /** A digest of the last bytes. It tells the file from another, and unlike an inode it survives a copy. */
  ending: string;
  /** A digest of the options that must not change within a file. */
  style: string;
  columns: Column[] | null;
  /** What must come before the next row: a line end that the file lacks. Null while it has not even its header. */
  lead: string | null;
  /** Whether it holds rows of this plan. */
  hasRows: boolean;
};

/**
 * The last write that was begun. It is in the shared area, which never rolls back, so after a crash it tells the
 * sink's own bytes from another program's.
 */
type Intent = {
  plannedAt: number;
  name: string;
  start: number;
  end: number;
  /** Base64 of its first bytes. */
  opening: string;
};

/** A backfill or a retry of rejects may come between the crash of an ordinary plan and its resume. */
type Lane = 'ordinary' | 'backfill' | 'keys';

const ENTRIES = 'files';
/** Where the intent is, which after the writer was renamed is still under its old name. */
const INTENT_KEY = 'intent';

export class Journal {
  private constructor(
    private readonly context: SinkContext,
    private entries: Partial<Record<Lane, Entry>>,
    public intent: Intent | undefined,
  ) {}

  static async load(context: SinkContext): Promise<Journal> {
    const { state, shared } = context;
    const [entries = {}, key = intentKey(context)] = await Promise.all([
      state.get(ENTRIES),
      state.get(INTENT_KEY),
    ]);
    const intent = await shared.get(key as string);
    state.set(INTENT_KEY, intentKey(context));
    return new Journal(context, entries as Journal['entries'], intent as Intent | undefined);
  }

  get all(): Entry[] {
    return Object.values(this.entries);
  }

  /** Saved with the next checkpoint. The other plans' entries for the file follow, if they stood where `before` did. */
  record(entry: Entry, before: Entry): void {
    const { kind } = this.context.run;
    const { length, ending, columns, lead } = entry;
    const follows = (other: Entry): boolean =>
      other.name === before.name && other.ending === before.ending && other.length === before.length;
    const others = Object.entries(this.entries).map(
      ([lane, other]) =>
        [lane, follows(other) ? { ...other, length, ending, columns, lead } : other] as const,
    );
    this.entries = {
      ...Object.fromEntries(others),
      [kind === 'backfill' || kind === 'keys' ? kind : 'ordinary']: entry,
    };
    this.context.state.set(ENTRIES, this.entries);
  }

  /** Saved at once. */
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
