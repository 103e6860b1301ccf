// The engine's own checks. Plugins add theirs through the findings that they return.
import { isToken } from '../plugin/changes.js';
import { cursorType } from '../plugin/cursor.js';
import type { Problem, Rule } from '../plugin/errors.js';
import { planIn } from '../state/commit.js';
import { showCursor } from '../state/cursor-text.js';
import type { StreamState } from '../state/stream-state.js';
import type { CursorFacts } from '../state/window.js';
import type { RunOptions } from './context.js';
import type { Inspection } from './inspect.js';

export const CURSOR_RULES: Rule<CursorFacts>[] = [
  {
    rule: 'cursor-not-time',
    level: 'warning',
    test: ({ field, type, scale }) =>
      scale
        ? undefined
        : {
            message: `The cursor ${field} is a ${type} that is not known to be a time, so there is no lookback, and late commits can be missed.`,
            fix:
              type === 'number'
                ? 'If it is a time, add `unit: s` or `unit: ms` to `incremental`.'
                : 'If it is a time, add `format` (such as yyyy-MM-dd HH:mm:ss) and `timezone` to `incremental`.',
          },
  },
  {
    rule: 'cursor-inserts-only',
    level: 'warning',
    test: ({ field, type }) =>
      type === 'objectId'
        ? {
            message: `The cursor ${field} is an ObjectId, which sees inserts only: updates are not copied.`,
            fix: 'To copy updates, use a field that every write sets to the current time.',
          }
        : undefined,
  },
];

/** What forbids reading a stream from its start into this destination, if anything does. */
export function resendProblem(
  { destination: { endpoint, resendHazard }, pipeline }: Inspection,
  { round }: StreamState,
  hasRows: boolean,
  options: RunOptions,
): Problem | undefined {
  // A full copy was judged when it joined its round. Rows that came since are those of its group.
  if (round && !pipeline.incremental) return undefined;
  if (!hasRows || resendHazard === null || options.allowResend) return undefined;
  return {
    message: `This run would send documents that ${endpoint.name} may hold already, and ${resendHazard}.`,
    fix: 'Empty the table first, or run with --allow-resend to accept the duplicates.',
  };
}

export const RUN_RULES: Rule<Inspection & { options: RunOptions; willBeEmptied: boolean }>[] = [
  {
    rule: 'state-damaged',
    level: 'warning',
    test: ({ saved }) =>
      saved.damage
        ? { message: saved.damage, fix: 'Some rows may be sent again. Check the disk.' }
        : undefined,
  },
  {
    rule: 'deletes-unsupported',
    level: 'fatal',
    test: ({ pipeline, destination: { endpoint, deleteHazard } }) =>
      (pipeline.deletes ?? pipeline.incremental?.changeStream) && deleteHazard !== null
        ? {
            message: `The job carries deletes, but ${endpoint.name} cannot take them: ${deleteHazard}.`,
            fix: `Write to a table that Tidemark creates, or ${pipeline.incremental?.changeStream ? 'use a cursor' : 'remove `deletes`'}.`,
          }
        : undefined,
  },
  {
    rule: 'deletes-foreign',
    level: 'warning',
    test: ({ pipeline, state, destination: { endpoint, isOwn, empty } }) =>
      pipeline.deletes?.reconcile !== undefined && !isOwn && !empty && state.syncedThrough === null
        ? {
            message: `${endpoint.name} has rows from before this job. Reconciling deletes every one that has no document in the source.`,
            fix: 'If some must stay, remove `deletes.reconcile`. `sync verify --keys` counts them as extra.',
          }
        : undefined,
  },
  {
    rule: 'changes-foreign',
    level: 'warning',
    test: ({ pipeline, state, stream, destination: { endpoint, isOwn } }) =>
      pipeline.incremental?.changeStream && stream.filter !== null && !isOwn && !isToken(state.watermark)
        ? {
            message: `A change to a document outside the filter deletes its key from ${endpoint.name}, also if another job wrote that row.`,
            fix: 'Jobs that share the table each need their own `writer.source`.',
          }
        : undefined,
  },
  {
    rule: 'changes-initial',
    level: 'warning',
    test: ({ pipeline, saved: { state } }) =>
      pipeline.incremental?.changeStream && state.identity?.initial != null && !isToken(state.watermark)
        ? {
            message: `A change stream covers the whole source, so the documents below the old \`initial\` are sent too, one by one.`,
            fix: 'If they are many, --full is faster.',
          }
        : undefined,
  },
  {
    rule: 'reconcile-owed',
    level: 'warning',
    test: ({ state }) =>
      state.owesReconcile
        ? {
            message:
              'A load may have missed deletes, and the comparison of keys after it has not succeeded yet.',
            fix: 'Each run tries it. If it would delete too many rows, use `sync verify --repair --force`.',
          }
        : undefined,
  },
  {
    rule: 'deletes-filtered',
    level: 'warning',
    test: ({ pipeline: { deletes, incremental }, stream: { filter } }) =>
      !incremental?.changeStream &&
      deletes?.field !== undefined &&
      filter?.split(/[^\p{L}\d_.$-]+/u).includes(deletes.field)
        ? {
            message: `The filter tests ${deletes.field}. A deleted document that it leaves out is never read, so its row stays.`,
            fix: `Take ${deletes.field} out of the filter: \`deletes\` keeps those documents out of the table.`,
          }
        : undefined,
  },
  {
    rule: 'cursor-type',
    level: 'fatal',
    test: ({ state: { watermark }, surveyed: { cursor } }) =>
      watermark !== null && !isToken(watermark) && cursor && cursorType(watermark) !== cursor.type
        ? {
            message: `The watermark ${showCursor(watermark)} is a ${cursorType(watermark)}, but the cursor ${cursor.field} is a ${cursor.type}.`,
            fix: 'Start again with `sync state reset`.',
          }
        : undefined,
  },
  {
    rule: 'change-stream-left',
    level: 'fatal',
    test: ({ state: { watermark }, pipeline }) =>
      isToken(watermark) && !pipeline.incremental?.changeStream
        ? {
            message: `The watermark is ${showCursor(watermark)}, but the job no longer follows a change stream.`,
            fix: `Put \`changeStream: true\` back, ${pipeline.incremental ? "give the cursor a watermark with `sync state set` and the job's file, " : ''}or start again with \`sync state reset\`.`,
          }
        : undefined,
  },
  {
    rule: 'follow-full-copy',
    level: 'fatal',
    test: ({ pipeline, stream, options }) =>
      options.follow && !pipeline.incremental
        ? {
            message: `--follow would copy all of ${stream.name} again and again.`,
            fix: 'Give it `incremental`, or leave it to a job with a schedule.',
          }
        : undefined,
  },
  {
    rule: 'presql-erases',
    level: 'fatal',
    test: ({ pipeline, destination: { endpoint, scriptRunner } }) =>
      pipeline.incremental && scriptRunner?.erasure
        ? {
            message: `preSql removes rows from ${endpoint.name}, and an incremental run would not send them again: \`${scriptRunner.erasure.statement}\`.`,
            fix: 'Remove that statement, or remove `incremental` to copy everything on each run.',
          }
        : undefined,
  },
  {
    rule: 'resend',
    level: 'fatal',
    test(facts) {
      const { state, destination, options, willBeEmptied } = facts;
      const unfinished = planIn(state, 'ordinary');
      const startsOver = options.full
        ? !unfinished || unfinished.kind === 'incremental' || unfinished.kind === 'changes'
        : !unfinished && state.watermark === null;
      return startsOver && !options.backfill && !options.byKeyOnly
        ? resendProblem(facts, state, !destination.empty && !willBeEmptied, options)
        : undefined;
    },
  },
  {
    rule: 'backfill-resend',
    level: 'warning',
    test: ({ destination: { endpoint, empty, resendHazard }, options }) =>
      options.backfill && !empty && resendHazard !== null
        ? {
            message: `A backfill sends documents that ${endpoint.name} may hold already, and ${resendHazard}.`,
            fix: 'Remove any duplicates in that range afterwards.',
          }
        : undefined,
  },
];
