// Where in which file a task starts to write.
import { formatList, jsonHash, type RunVariables, SyncError } from '../../../src/plugin/index.js';
import type { Column, Columns } from '../../common/text-rows/columns.js';
import { hasHeader } from '../../common/text-rows/lines.js';
import { delimiterOf } from '../../common/text-rows/options.js';
import { adopt, MOVE_AWAY } from './adopt.js';
import { cut, sizeOf } from './disk.js';
import type { Entry, Journal } from './journal.js';
import type { Options } from './options.js';
import { changedMidPlan, difference, endingAt, START_OVER } from './recovery.js';

export interface Target {
  options: Options;
  /** As the job would name it. */
  name: string;
  path: string;
  columns: Columns;
}

export const EXISTS_FIX = 'Move it away, or set `mode` to append or overwrite.';

const FINISH_FIRST = `Finish this run with the options and columns that it began with. ${START_OVER}`;

function styleOf(options: Options): string {
  const { format, encoding, compression, newline, nullText = '' } = options;
  return jsonHash([
    format,
    encoding,
    compression,
    newline,
    nullText,
    delimiterOf(options),
    hasHeader(options) && (options.header ?? true),
  ]);
}

/** A file keeps its style and its columns. Only sampled ones may differ from the stream's, and JSON's. */
function continued(
  entry: Entry,
  { options, name, columns: { list, areSampled } }: Target,
  fix = MOVE_AWAY,
): Entry {
  const names = (columns: Column[] | null): string[] => columns?.map((each) => each.name) ?? [];
  if (entry.lead === null) return { ...entry, style: styleOf(options), columns: list };
  if (entry.style !== styleOf(options))
    throw SyncError.refused(`${name} was begun with other format options.`, fix);
  if (areSampled) return entry;
  if (options.format === 'jsonl' || jsonHash(names(entry.columns)) === jsonHash(names(list)))
    return { ...entry, columns: list };
  throw SyncError.refused(
    `${name} has the columns ${formatList(names(entry.columns))}, but the rows have ${formatList(names(list))}.`,
    fix,
  );
}

/** The entry of a plan that has written to its file before. */
async function resumed(
  target: Target,
  journal: Journal,
  { plannedAt, isReplay }: RunVariables,
): Promise<Entry | undefined> {
  const entry = journal.all.find((each) => each.plannedAt === plannedAt && each.name === target.name);
  if (!entry) return undefined;
  const how = await difference(target.path, entry);
  if (!how) return continued(entry, target, entry.hasRows ? FINISH_FIRST : MOVE_AWAY);
  const { intent } = journal;
  // State that was imported has no intent, and then a longer file may well be of this plan's making.
  const mayHaveWritten = intent
    ? intent.plannedAt === plannedAt && intent.end > entry.length
    : isReplay && ((await sizeOf(target.path)) ?? 0) > entry.length;
  if (entry.hasRows || mayHaveWritten) throw changedMidPlan(target.name, how);
  return undefined;
}

/** Applies `mode` if the plan is new. What was not acknowledged must have been undone. */
export async function startOf(target: Target, journal: Journal, run: RunVariables): Promise<Entry> {
  const own = await resumed(target, journal, run);
  if (own) return own;

  const { options, name, path, columns } = target;
  const { plannedAt } = run;
  // Rejects that are sent again belong with the rows that are there.
  const mode = run.kind === 'keys' ? 'append' : options.mode;
  let size = await sizeOf(path);
  if (size !== undefined && mode !== 'append') {
    const isOwn =
      journal.intent?.plannedAt === plannedAt && journal.intent.name === name && size <= journal.intent.end;
    if (mode === 'create' && !isOwn) throw SyncError.refused(`${name} exists.`, EXISTS_FIX);
    await cut(path, 0);
    size = 0;
  }

  const length = size ?? 0;
  const ending = await endingAt(path, length);
  const known = journal.all.find(
    (each) => each.name === name && each.length === length && each.ending === ending,
  );
  if (known) return continued({ ...known, plannedAt, hasRows: false }, target);
  const content =
    length > 0
      ? await adopt({ name, path, size: length }, columns, options)
      : { columns: columns.list, lead: null };
  return { plannedAt, name, length, ending, style: styleOf(options), ...content, hasRows: false };
}
