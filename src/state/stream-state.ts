import { z } from 'zod';
import { CURSOR_TYPES, type CursorValue } from '../plugin/cursor.js';
import type { Json } from '../plugin/json.js';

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

const endpoint = z.object({ address: z.string(), name: z.string(), instance: z.string().nullable() });

const cursorSpec = z.object({
  field: z.string(),
  unit: z.enum(['s', 'ms', 'us', 'ns']).optional(),
  format: z.string().optional(),
  timezone: z.string().optional(),
});

/** Which data a watermark belongs to. */
const identity = z.object({
  source: endpoint,
  filter: z.string().nullable(),
  cursor: cursorSpec.nullable(),
  destination: endpoint,
  mapping: z.string(),
  initial: cursorValueSchema.nullish(),
});

const plannedTask = z.object({
  /** A task starts only when all tasks of earlier phases are done. */
  phase: z.int(),
  range: json,
  estimate: z.number(),
  resource: z.string().optional(),
  position: json.optional(),
  read: z.number(),
  done: z.boolean(),
});

const plan = z.object({
  kind: z.enum(['first', 'incremental', 'full', 'backfill']),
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
  watermark: cursorValueSchema.nullable(),
  /** When the last successful run was planned. */
  syncedThrough: z.number().nullable(),
  identity: identity.nullable(),
  /** Whether the destination has had rows, so that finding it empty means that it was emptied. */
  populated: z.boolean(),
  /** Whether we wrote to it and have no watermark to show for that, so that its greatest value proves nothing. */
  partlyLoaded: z.boolean(),
  /** Unfinished work: at most one ordinary plan and one backfill. */
  plans: z.array(plan),
  /** Present from when preSql has run until postSql has. */
  round: round.optional(),
});

export type CursorSpec = z.output<typeof cursorSpec>;
export type Identity = z.output<typeof identity>;
export type PlannedTask = z.output<typeof plannedTask>;
export type Plan = z.output<typeof plan>;
export type Round = z.output<typeof round>;
export type StreamState = z.output<typeof streamStateSchema>;

export const EMPTY_STATE: StreamState = {
  watermark: null,
  syncedThrough: null,
  identity: null,
  populated: false,
  partlyLoaded: false,
  plans: [],
};
