import { z } from 'zod';
import { isToken, type Token } from '../plugin/changes.js';
import { CURSOR_TYPES, type CursorValue } from '../plugin/cursor.js';
import type { Json } from '../plugin/helpers/json.js';
import { EPOCH_UNITS } from '../plugin/helpers/time-forms.js';

const integer = z.string().regex(/^-?\d+$/);
const json = z.custom<Json>((value) => value !== undefined);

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
  /** Present if the unit or the format was found from the data. `offsets` are those of its text, in minutes. */
  inferred: z.object({ offsets: z.array(z.int()) }).optional(),
});

/** Which data a watermark belongs to. */
const identity = z.object({
  source: endpoint,
  filter: z.string().nullable(),
  /** With `changeStream`, the cursor that the job has yet to leave. */
  cursor: cursorSpec.nullable(),
  changeStream: z.literal(true).optional(),
  initial: cursorValueSchema.nullish(),
  buildStamp: z.string().optional(),
});

/** What was kept from a destination when its rows were written. */
export const hidingRecord = z.object({
  /** A digest for each hidden path, with the way in which it is hidden. */
  digests: z.array(z.string()),
  /** The salt of the secrets in those digests. */
  salt: z.string().optional(),
  /** Lists of fields. Nothing outside any one of them was written. */
  kept: z.array(z.array(z.string())),
  keyIsDerived: z.boolean(),
  /** Present while there are rows from before the first record, for which it may not hold. */
  isAssumed: z.literal(true).optional(),
});

/** The removal of a destination's old rows, from when it is asked for until it has succeeded. */
const purge = z.object({
  /** The rules that call for it. */
  rules: z.array(z.string()),
  /** The rows of lower generations are the old ones. Absent until the load that replaces them begins. */
  below: z.number().optional(),
  /** Present once that load is committed. */
  isLoaded: z.literal(true).optional(),
});

/** What the last look at the source found of the fields that the job hides. */
const hiddenFields = z.object({
  /** A digest of the steps that it holds for. */
  steps: z.string(),
  /** By node and path, how many of the newest documents had it. */
  presence: z.record(z.string(), z.enum(['none', 'some', 'all'])),
});

/** What the last look at the source found of the fields that steps and writers expect. */
const checkedFields = z.object({
  /** A digest of the part of the job that it holds for. */
  digest: z.string(),
  /** A digest for each pair of similar names that turned out to be two fields. */
  distinct: z.array(z.string()),
});

const destination = z.object({
  endpoint,
  /** Stands for the columns and the transforms that its rows were written with. */
  mapping: z.string(),
  /** Whether it has had rows, so that finding it empty means that it was emptied. */
  populated: z.boolean(),
  /** What told the stream's rows from those of others. Absent in the state of earlier releases. */
  rowLabel: z.string().optional(),
  /** Present if it was added behind the watermark, until it has had the history. */
  isNewcomer: z.literal(true).optional(),
  /** Absent in the state of earlier releases. */
  hiding: hidingRecord.optional(),
  purge: purge.optional(),
  /** The watermark at which it was last loaded again because it was found empty. */
  refilledAt: z.string().optional(),
});

const plannedTask = z.object({
  /** A task starts only when all tasks of earlier phases are done. */
  phase: z.int(),
  range: json,
  estimate: z.number(),
  resource: z.string().optional(),
  position: json.optional(),
  /** How much of a workflow's progress is counted here. */
  receipt: json.optional(),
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
  /** Where the window after this plan will start. */
  overlap: cursorValueSchema.optional(),
  /** Set when the watermark was ahead of the source's clock: what stands in for it. */
  rewind: z.object({ to: cursorValueSchema.optional() }).optional(),
  /** The highest acknowledged cursor value that is not above the bound. */
  highest: cursorValueSchema.optional(),
  /** The watermark that it will commit: for a load, taken before its first read; for `changes`, as acknowledged. */
  token: token.optional(),
  /** The changes that a plan of that kind covers. */
  span: z.object({ from: token, until: token }).optional(),
  /** Set for a load that passes over deletes. */
  missesDeletes: z.literal(true).optional(),
  /** Set for a first run that starts where the destinations have come to. */
  takesOver: z.literal(true).optional(),
  /** Set for a backfill that gives the newcomers what the other writers have. */
  isHistory: z.literal(true).optional(),
  /** Names the workflows that run its tasks. The next run takes up only those of this name. */
  ticket: z.string().optional(),
  tasks: z.array(plannedTask),
});

const round = z.object({
  /** Whether an ordinary plan was committed in it. */
  copied: z.boolean(),
  /** Digests of the postSql statements that have succeeded. */
  done: z.array(z.string()),
  /** The one that was sent and not answered, and which table was there before it. */
  trying: z.object({ id: z.string(), instance: z.string().nullable() }).optional(),
});

/** All that a revision holds about one stream. */
export const streamStateSchema = z.object({
  watermark: z.union([cursorValueSchema, token]).nullable(),
  /** When the last successful run was planned. */
  syncedThrough: z.number().nullable(),
  identity: identity.nullable(),
  /** One for each writer, in the order of the flow that was last run. */
  destinations: z.array(destination),
  /** Whether we wrote to them and have no watermark to show for that, so that their greatest value proves nothing. */
  partlyLoaded: z.boolean(),
  /** Unfinished work: at most one ordinary plan and one backfill. */
  plans: z.array(plan),
  /** Present from when a load that passed over deletes is committed until keys have been compared. */
  owesReconcile: z.literal(true).optional(),
  /** Present from when a take-over is committed until the documents that the destinations lack have been sent. */
  owesMissingRows: z.literal(true).optional(),
  hiddenFields: hiddenFields.optional(),
  checkedFields: checkedFields.optional(),
  /** Names the costly checks of the source that have passed, which later runs need not make again. */
  passed: z.array(z.string()).optional(),
  /** Present from when preSql has run until postSql has. */
  round: round.optional(),
  /** Present while the nodes' private areas belong to this state. A commit without it empties them. */
  remembers: z.literal(true).optional(),
  /** Present in a checkpoint, beyond which rows may have been written. */
  inFlight: z.literal(true).optional(),
  /** Present if a run left a plan unfinished, and wrote no row that resuming it would send again. */
  stoppedCleanly: z.literal(true).optional(),
  /** Present once the destinations have retired all old rows. Later runs look only at the documents that they write. */
  oldRowsRetired: z.literal(true).optional(),
});

export type KnownDestination = z.output<typeof destination>;
export type HidingRecord = z.output<typeof hidingRecord>;
export type HiddenFields = z.output<typeof hiddenFields>;
export type CheckedFields = z.output<typeof checkedFields>;
export type CursorSpec = z.output<typeof cursorSpec>;
export type Identity = z.output<typeof identity>;
export type PlannedTask = z.output<typeof plannedTask>;
export type Plan = z.output<typeof plan>;
export type Round = z.output<typeof round>;
export type StreamState = z.output<typeof streamStateSchema>;

/** The watermark, if it is a cursor's. */
export function cursorMark({ watermark }: StreamState): CursorValue | undefined {
  return watermark === null || isToken(watermark) ? undefined : watermark;
}

/** Changes what is known of the destinations that `change` gives something for. */
export function withDestinations(
  state: StreamState,
  change: (index: number) => Partial<KnownDestination> | false,
): StreamState {
  return { ...state, destinations: state.destinations.map((each, index) => ({ ...each, ...change(index) })) };
}

/** For a state that the private areas do not match, since they keep no history. */
export function forgetting(state: StreamState): StreamState {
  const rest = { ...state };
  delete rest.remembers;
  return rest;
}

/** For a state from which the work of running or finished workflows may not follow. */
export function withoutTickets(state: StreamState): StreamState {
  const plans = state.plans.map((each) => {
    const rest = { ...each };
    delete rest.ticket;
    return rest;
  });
  return { ...state, plans };
}

/** For a state that is brought back. Other runs may have written rows since its stop, and it does not know of them. */
export function withoutCleanStop(state: StreamState): StreamState {
  return { ...state, stoppedCleanly: undefined };
}

export const EMPTY_STATE: StreamState = {
  watermark: null,
  syncedThrough: null,
  identity: null,
  destinations: [],
  partlyLoaded: false,
  plans: [],
};
