// Decides where a task starts to write: in a new file, in a file that the job has begun, or at the end of another
// program's file.
import { isDeepStrictEqual } from 'node:util';
import { parse } from 'csv-parse/sync';
import {
  FileDecoder,
  formatList,
  jsonHash,
  type RunVariables,
  SyncError,
} from '../../../src/plugin/index.js';
import { type Column, type Columns, untyped } from '../../common/text-rows/columns.js';
import { encodeText, hasHeader, titlesOf } from '../../common/text-rows/lines.js';
import { delimiterOf } from '../../common/text-rows/options.js';
import { readChunks } from '../bytes.js';
import { truncateFile, readPart, readSize } from './disk.js';
import {
  changedMidPlan,
  findDifference,
  hashEnding,
  type Entry,
  type Journal,
  START_OVER,
} from './journal.js';
import type { Options } from './options.js';

interface Target {
  options: Options;
  /** The path as the job spells it. */
  name: string;
  path: string;
  columns: Columns;
}

const HEAD_BYTES = 256 * 1024;
const TAIL_BYTES = 64;

const MOVE_AWAY = 'Move the file away, and the next run starts a new one.';

function otherColumns(name: string, inFile: string[], inRows: string[], fix = MOVE_AWAY): SyncError {
  return SyncError.refused(
    `${name} has the columns ${formatList(inFile)}, but the rows have ${formatList(inRows)}.`,
    fix,
  );
}

/**
 * Reads the start and the end of a file's content. Gzip is read in full, because a damaged member would make all
 * appended rows unreadable.
 */
async function readEnds({ name, path, options }: Target, size: number): Promise<[Buffer, Buffer]> {
  if (options.compression === 'none' || size === 0)
    return Promise.all([readPart(path, 0, HEAD_BYTES), readPart(path, Math.max(0, size - TAIL_BYTES), size)]);
  let head = Buffer.alloc(0);
  let tail = Buffer.alloc(0);
  for await (const chunk of readChunks({ name, path, size }, true)) {
    if (head.length < HEAD_BYTES) head = Buffer.concat([head, chunk]);
    tail = Buffer.concat([tail, chunk]).subarray(-TAIL_BYTES);
  }
  return [head, tail];
}

/** Throws if the file is in another encoding. New rows are written in `encoding`, so the file would end up with two. */
function decodeHead({ name, options }: Target, head: Buffer): string {
  const decoder = new FileDecoder(name, options.encoding);
  const text = decoder.decode(head, { stream: true });
  if (decoder.isOverruled)
    throw SyncError.refused(
      `${name} has the byte order mark of another encoding than ${options.encoding}.`,
      'Set `encoding` to that of the file, or move the file away.',
    );
  return text;
}

function parseTitles(options: Options, text: string): string[] {
  const quote = options.format !== 'text' && '"';
  const dialect = { delimiter: delimiterOf(options), record_delimiter: [options.newline, '\r\n', '\n'] };
  return parse(text, { ...dialect, quote, to: 1, relax_quotes: true })[0] ?? [];
}

/** Gives the columns to write under an existing header. Refuses a header that the stream's rows do not fit. */
function matchColumns({ name, options, columns: { list, areSampled } }: Target, titles: string[]): Column[] {
  const wanted = titlesOf(options, list ?? []);
  const fits = areSampled
    ? wanted.length === 0 || wanted.some((title) => titles.includes(title))
    : isDeepStrictEqual(wanted, titles);
  if (fits) return areSampled ? titles.map(untyped) : list!;
  throw otherColumns(name, titles, wanted);
}

/** Prepares to append to a file that the journal does not know, or that has changed since. */
async function adoptFile(target: Target, size: number): Promise<Pick<Entry, 'columns' | 'lead'>> {
  const { options, columns } = target;
  const [head, tail] = await readEnds(target, size);
  if (head.length === 0) return { columns: columns.list, lead: null };
  const headText = decodeHead(target, head);
  const endsWith = (text: string): boolean => {
    const bytes = encodeText(text, options);
    return tail.subarray(-bytes.length).equals(bytes);
  };
  return {
    columns: hasHeader(options) ? matchColumns(target, parseTitles(options, headText)) : columns.list,
    lead: endsWith(options.newline) || endsWith('\n') ? '' : options.newline,
  };
}

export const EXISTS_FIX = 'Move it away, or set `mode` to append or overwrite.';

const FINISH_FIRST = `Finish this run with the options and columns that it began with. ${START_OVER}`;

function hashFormatOptions(options: Options): string {
  const { format, encoding, compression, newline, nullText = '' } = options;
  const header = hasHeader(options) && (options.header ?? true);
  return jsonHash([format, encoding, compression, newline, nullText, delimiterOf(options), header]);
}

/**
 * Continues a file that the job has begun. Its format options must be the same. So must its columns, unless they were
 * sampled or the format is JSON Lines.
 */
function continueEntry(entry: Entry, target: Target, fix = MOVE_AWAY): Entry {
  const { options, name } = target;
  const { list, areSampled } = target.columns;
  const names = (columns: Column[] | null): string[] => columns?.map((each) => each.name) ?? [];
  if (entry.lead === null) return { ...entry, style: hashFormatOptions(options), columns: list };
  if (entry.style !== hashFormatOptions(options))
    throw SyncError.refused(`${name} was begun with other format options.`, fix);
  if (areSampled) return entry;
  if (options.format === 'jsonl' || isDeepStrictEqual(names(entry.columns), names(list)))
    return { ...entry, columns: list };
  throw otherColumns(name, names(entry.columns), names(list), fix);
}

/** Gives the entry of this plan, if it has written to the file before. */
async function resumeEntry(target: Target, journal: Journal, run: RunVariables): Promise<Entry | undefined> {
  const { plannedAt, isReplay } = run;
  const entry = journal.all.find((each) => each.plannedAt === plannedAt && each.name === target.name);
  if (!entry) return undefined;
  const how = await findDifference(target.path, entry);
  if (!how) return continueEntry(entry, target, entry.hasRows ? FINISH_FIRST : MOVE_AWAY);
  const { intent } = journal;
  // Imported state has no intent. In that case, this plan may have written the extra bytes of a longer file.
  const mayHaveWritten = intent
    ? intent.plannedAt === plannedAt && intent.end > entry.length
    : isReplay && ((await readSize(target.path)) ?? 0) > entry.length;
  if (entry.hasRows || mayHaveWritten) throw changedMidPlan(target.name, how);
  return undefined;
}

/** Gives the entry at which the task starts, and applies `mode` if the plan is new. Call `undoUnacknowledged` first. */
export async function prepareFile(target: Target, journal: Journal, run: RunVariables): Promise<Entry> {
  const own = await resumeEntry(target, journal, run);
  if (own) return own;

  const { options, name, path } = target;
  const { plannedAt } = run;
  // A retry of rejects always appends, because its rows belong with those in the file.
  const mode = run.kind === 'keys' ? 'append' : options.mode;
  let size = await readSize(path);
  if (size !== undefined && mode !== 'append') {
    const isOwn =
      journal.intent?.plannedAt === plannedAt && journal.intent.name === name && size <= journal.intent.end;
    if (mode === 'create' && !isOwn) throw SyncError.refused(`${name} exists.`, EXISTS_FIX);
    await truncateFile(path, 0);
    size = 0;
  }

  const length = size ?? 0;
  const ending = await hashEnding(path, length);
  const known = journal.all.find(
    (each) => each.name === name && each.length === length && each.ending === ending,
  );
  if (known) return continueEntry({ ...known, plannedAt, hasRows: false }, target);
  const content = await adoptFile(target, length);
  return { plannedAt, name, length, ending, style: hashFormatOptions(options), ...content, hasRows: false };
}
