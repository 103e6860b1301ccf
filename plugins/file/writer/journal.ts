// What a stream's sinks remember of their files.
import type { SinkContext } from '../../../src/plugin/index.js';
import type { Column } from '../../common/text-rows/columns.js';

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
export type Intent = {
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
