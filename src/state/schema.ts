// What a revision holds about one stream. Every later release must be able to read what this schema describes.
import { z } from 'zod';
import { isToken, type Token } from '../plugin/changes.js';
import { CURSOR_TYPES, type CursorValue } from '../plugin/cursor.js';
import { isObject, type Json } from '../plugin/helpers/json.js';
import { EPOCH_UNITS } from '../plugin/helpers/time.js';

const integer = z.string().regex(/^-?\d+$/);
const json = z.custom<Json>((value) => value !== undefined);
const flag = z.literal(true).optional();

export const cursorValueSchema: z.ZodType<CursorValue> = z.union([
  z.strictObject({ $date: z.strictObject({ $numberLong: integer }) }),
  z.strictObject({ $timestamp: z.strictObject({ t: z.uint32(), i: z.uint32() }) }),
  z.strictObject({ $oid: z.string().regex(/^[0-9a-f]{24}$/) }),
  z.strictObject({ $numberInt: integer }),
  z.strictObject({ $numberLong: integer }),
  z.strictObject({ $numberDouble: z.string() }),
  z.strictObject({ $numberDecimal: z.string() }),
  z.string(),
]);

const token: z.ZodType<Token> = z.strictObject({
  $token: z.strictObject({ time: z.int(), data: z.string().optional() }),
});

const endpoint = z.object({ address: z.string(), name: z.string(), instance: z.string().nullish() });

const cursorSpec = z.object({
  field: z.string(),
  unit: z.enum([...EPOCH_UNITS, 'none']).optional(),
  format: z.string().optional(),
  timezone: z.string().optional(),
  /** Present if the unit or the format was inferred from the data. `offsets` are the UTC offsets seen, in minutes. */
  inferred: z.object({ offsets: z.array(z.int()) }).optional(),
});

/** Which data a watermark belongs to. */
const identity = z.object({
  source: endpoint,
  /** It may be only a digest, so compare it with `isSameFilter`. */
  filter: z.string().nullable(),
  /** A job that has moved to a change stream keeps its old cursor here, until it has read one last window by it. */
  cursor: cursorSpec.nullable(),
  changeStream: flag,
  initial: cursorValueSchema.nullish(),
  buildStamp: z.string().optional(),
});

/** What the job hid from a destination when its rows were written. */
export const hidingRecord = z.object({
  /** A digest for each hidden path, with the way in which it is hidden. */
  digests: z.array(z.string()),
  /** The salt of the secrets in those digests. */
  salt: z.string().optional(),
  /** Lists of fields. A field was written only if every list has it. */
  kept: z.array(z.array(z.string())),
  keyIsDerived: z.boolean(),
  /** Present while the destination has rows that are older than the first record, and may not match it. */
  isAssumed: flag,
});

/** The removal of a destination's old rows, from when it is asked for until it has succeeded. */
const purge = z.object({
  /** The rules that call for the removal. */
  rules: z.array(z.string()),
  /** Rows of a lower generation are the old ones. Absent until the load that replaces them begins. */
  below: z.number().optional(),
  /** Present once that load is committed. */
  isLoaded: flag,
});

/** The result of the last check of the fields that the job hides. */
const hiddenFields = z.object({
  /** A digest of the steps that were checked. */
  steps: z.string(),
  /** By node and path, how many of the newest documents had the field. */
  presence: z.record(z.string(), z.enum(['none', 'some', 'all'])),
});

/** The result of the last check of the fields that steps and writers expect. */
const checkedFields = z.object({
  /** A digest of the part of the job that was checked. */
  digest: z.string(),
  /** A digest for each pair of similar names that turned out to be two fields. */
  distinct: z.array(z.string()),
});

/** One comparison of a whole stream, which may take many runs. */
const auditPass = z.object({
  startedAt: z.number(),
  /** How many rows the stream had then, and how many of them comparisons have deleted since. */
  rows: z.number(),
  deleted: z.number(),
  /** For a stream that is compared in key ranges: the key at which the next range starts. */
  nextKey: z.string().optional(),
  /** For any other stream: the reader's slices that are left, and the position in the first. */
  slices: z.array(json).optional(),
  position: json.optional(),
});

/** A key range that reaches to the start of the next one, and by how much its documents outnumber its rows. */
const countedRange = z.object({ from: z.string().optional(), difference: z.number() });

/** How far the audit of one destination has come. All times are in epoch milliseconds. */
const auditProgress = z.object({
  /** A digest of what is compared. If it changes, the audit starts again. */
  subject: z.string(),
  /** The start of the last complete pass. */
  verifiedThrough: z.number().optional(),
  pass: auditPass.optional(),
  /** About how many documents a pass reads. */
  documents: z.number(),
  /** The work so far keeps the pace of `audit.every` until this time. */
  pacedUntil: z.number(),
  /** The work so far has used the budget of the time until this one. */
  paidUntil: z.number(),
  /** The `audit.budget` by which that time was worked out. */
  budget: z.number(),
  /** What the latest steps took for each document, in milliseconds. */
  timePerDocument: z.number().optional(),
  /** By how much the source's estimate was above the rows when both were right, in all and by key range. */
  difference: z.number().optional(),
  ranges: z.array(countedRange).optional(),
  /** For a source that has no estimate: the rows at the last count. */
  rows: z.number().optional(),
  /** How many documents had no usable cursor when they were last compared. */
  withoutCursor: z.number().optional(),
  /** The greatest version in the destination after the last run. */
  version: integer.optional(),
  /** A sign that took long to check is not checked again before this time. */
  countsAfter: z.number().optional(),
  versionsAfter: z.number().optional(),
  /** Present from when the versions show a change by someone else, until a whole pass has been made. */
  damage: z.enum(['lost-rows', 'other-writer']).optional(),
  /** Present from when any row may lack values in a late column, until a whole pass has been made. */
  isFilling: flag,
  /** Present if the job's columns or steps have changed, until a whole pass has been made. */
  isRemapped: flag,
  /** Present while there are rows that may not be deleted, or that could not be repaired. */
  isBlocked: flag,
  /** Digests of a few documents, each with a digest of what the steps made of it. */
  stepSamples: z.record(z.string(), z.record(z.string(), z.string())).optional(),
  /** Present once the steps have given one document two results. Only keys are then compared. */
  stepsVary: flag,
  /** Digests of the keys that had no row even after their documents were sent again. */
  droppedKeys: z.array(z.string()).optional(),
});

const destination = z.object({
  endpoint,
  /** A digest of the columns and the steps that its rows were written with. */
  mapping: z.string(),
  /** Whether it has had rows. If so, finding it empty means that someone emptied it. */
  populated: z.boolean(),
  /** The label that tells this stream's rows from those of other streams. Absent in the state of earlier releases. */
  rowLabel: z.string().optional(),
  /** Present if its writer was added after the first load, until it has received the documents behind the watermark. */
  needsBackfill: flag,
  /** Present if its writer keeps a history. After a run without it, that history lacks changes. */
  keepsHistory: flag,
  /** Absent in the state of earlier releases. */
  hiding: hidingRecord.optional(),
  purge: purge.optional(),
  /** `deletes.purge` has erased the documents that were deleted before this time, in epoch milliseconds. */
  erasedBefore: z.number().optional(),
  /** The watermark at which it was last loaded again because it was found empty. */
  refilledAt: z.string().optional(),
  /** The writer's mark of the columns in which the rows are complete, but for `unfilledColumns`. */
  columnMark: z.string().optional(),
  /** The late columns that a pass is to fill. They stay until the user has been told what it could not fill. */
  unfilledColumns: z.array(z.string()).optional(),
  /** Absent if it is not audited. */
  audit: auditProgress.optional(),
});

const plannedTask = z.object({
  /** A task starts only when all tasks of earlier phases are done. */
  phase: z.int(),
  range: json,
  estimate: z.number(),
  resource: z.string().optional(),
  /** Where the reader resumes. All rows before it are acknowledged. */
  position: json.optional(),
  /** The executor's own note of which reports are counted here. It lets the next run attach to a running task. */
  ackOffset: json.optional(),
  read: z.number(),
  done: z.boolean(),
});

const plan = z.object({
  kind: z.enum(['first', 'incremental', 'full', 'backfill', 'changes']),
  plannedAt: z.number(),
  cursorType: z.enum(CURSOR_TYPES).optional(),
  from: cursorValueSchema.optional(),
  before: cursorValueSchema.optional(),
  bound: cursorValueSchema.optional(),
  /** Where the window of the next plan will start. */
  overlap: cursorValueSchema.optional(),
  /** Present if the watermark was ahead of the source's clock. `to` is the value that replaces it. */
  rewind: z.object({ to: cursorValueSchema.optional() }).optional(),
  /** The highest acknowledged cursor value that is not above the bound. */
  highest: cursorValueSchema.optional(),
  /** The token that becomes the watermark. A load takes it before its first read, and a `changes` plan advances it. */
  token: token.optional(),
  /** The part of the change stream that a `changes` plan reads. */
  span: z.object({ from: token, until: token }).optional(),
  /** Present for a load that skips a part of the change stream, and so does not see the deletes in it. */
  missesDeletes: flag,
  /** Present for a first run that starts at the greatest cursor value in the destinations. */
  takesOver: flag,
  /** Present for a backfill that goes only to the destinations with `needsBackfill`. */
  isWriterBackfill: flag,
  /** Names the tasks on an executor where they outlive the run. The next run attaches only to tasks of this name. */
  executionId: z.string().optional(),
  tasks: z.array(plannedTask),
});

const loadCycle = z.object({
  /** Whether an ordinary plan was committed in this cycle. */
  copied: z.boolean(),
  /** Digests of the postSql statements that have succeeded. */
  done: z.array(z.string()),
  /** The statement that was sent and not answered, and the id that the table had before it. */
  trying: z.object({ id: z.string(), instance: z.string().nullable() }).optional(),
});

const streamState = z.object({
  watermark: z.union([cursorValueSchema, token]).nullable(),
  /** When the last successful run was planned. */
  syncedThrough: z.number().nullable(),
  identity: identity.nullable(),
  /** One for each writer of the last run. */
  destinations: z.array(destination),
  /** Whether rows were written and there is no watermark. The destinations' greatest cursor value then proves nothing. */
  partlyLoaded: z.boolean(),
  /** Unfinished work: at most one ordinary plan and one backfill. */
  plans: z.array(plan),
  /** Present after a load with `missesDeletes`, until the keys of both sides have been compared. */
  reconcilePending: flag,
  /** Present after a load with `takesOver`, until the documents that the destinations lack have been sent. */
  missingRowsPending: flag,
  hiddenFields: hiddenFields.optional(),
  checkedFields: checkedFields.optional(),
  /** Names the costly checks of the source that have passed, which later runs need not repeat. */
  passed: z.array(z.string()).optional(),
  /** Present from when preSql has run until postSql has run. */
  loadCycle: loadCycle.optional(),
  /** Present if the stored plugin state belongs to this revision. A commit without it deletes the plugin state. */
  hasPluginState: flag,
  /** Present if this revision came from the copy of the state. Runs that kept no copy may have written since. */
  isFromCopy: flag,
  /** Present if this revision came from a copy that lacks its plugin state, or the job's shared state. */
  lacksPluginState: flag,
  /** Present in a checkpoint. Rows beyond its positions may have been written. */
  inFlight: flag,
  /** Present if a run left a plan unfinished, and wrote no row that resuming it would send again. */
  stoppedCleanly: flag,
  /** Present once the destinations have retired all old rows. Later runs look only at the documents that they write. */
  oldRowsRetired: flag,
});

export type AuditPass = z.output<typeof auditPass>;
export type AuditProgress = z.output<typeof auditProgress>;
export type CountedRange = z.output<typeof countedRange>;
export type CursorSpec = z.output<typeof cursorSpec>;
export type DestinationRecord = z.output<typeof destination>;
export type HiddenFields = z.output<typeof hiddenFields>;
export type HidingRecord = z.output<typeof hidingRecord>;
export type Identity = z.output<typeof identity>;
export type LoadCycle = z.output<typeof loadCycle>;
export type Plan = z.output<typeof plan>;
export type PlannedTask = z.output<typeof plannedTask>;
export type StreamState = z.output<typeof streamState>;

export const EMPTY_STATE: StreamState = {
  watermark: null,
  syncedThrough: null,
  identity: null,
  destinations: [],
  partlyLoaded: false,
  plans: [],
};

/** The keys above that have another spelling in state files and exports. */
const STORED_KEYS = new Map([
  ['ackOffset', 'receipt'],
  ['executionId', 'ticket'],
  ['hasPluginState', 'remembers'],
  ['isWriterBackfill', 'isHistory'],
  ['loadCycle', 'round'],
  ['missingRowsPending', 'owesMissingRows'],
  ['needsBackfill', 'isNewcomer'],
  ['reconcilePending', 'owesReconcile'],
]);
const SCHEMA_KEYS = new Map([...STORED_KEYS].map(([key, stored]) => [stored, key]));

/** Renames the keys of a state, its destinations, plans and tasks. A reader's ranges and positions stay as they are. */
function renameKeys(value: unknown, names: ReadonlyMap<string, string>): unknown {
  if (Array.isArray(value)) return value.map((item) => renameKeys(item, names));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      names.get(key) ?? key,
      ['destinations', 'plans', 'tasks'].includes(key) ? renameKeys(item, names) : item,
    ]),
  );
}

/** Parses a state as it is stored. */
export const storedStateSchema = z.preprocess((stored) => renameKeys(stored, SCHEMA_KEYS), streamState);

export function toStoredState(state: StreamState): Json {
  return renameKeys(state, STORED_KEYS) as Json;
}

/** The watermark, if it is a cursor value and not a token. */
export function cursorWatermark({ watermark }: StreamState): CursorValue | undefined {
  return watermark === null || isToken(watermark) ? undefined : watermark;
}
