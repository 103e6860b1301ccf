// The engine's checks of a stream at each of its writers.
import type { Pipeline } from '../job/job.js';
import { isToken } from '../plugin/changes.js';
import type { Problem, Rule } from '../plugin/errors.js';
import { planIn } from '../state/commit.js';
import { isSameEndpoint, sameInstance } from '../state/endpoints.js';
import type { StreamState } from '../state/stream-state.js';
import { type Branch, deleteHazardOf, obstacleToComparing } from './branches.js';
import type { Facts } from './checks.js';
import type { RunOptions } from './context.js';

/** What forbids reading a stream from its start into a destination that has rows, if anything does. */
export function resendProblem(
  { destination: { endpoint, resendHazard } }: Branch,
  { incremental, allowResend }: Pipeline,
  { round }: StreamState,
  options: RunOptions,
): Problem | undefined {
  // A full copy was judged when it joined its round. Rows that came since are those of its group.
  if (round && !incremental) return undefined;
  if (resendHazard === null || allowResend || options.allowResend) return undefined;
  return {
    message: `This run would send documents that ${endpoint.name} may hold already, and ${resendHazard}.`,
    fix: `Empty ${endpoint.name} first, or run with --allow-resend to accept the duplicates.`,
  };
}

export const BRANCH_RULES: Rule<Facts & { branch: Branch; willBeEmptied: boolean }>[] = [
  {
    rule: 'destination-is-source',
    level: 'fatal',
    test: ({
      stream: { source },
      branch: {
        node,
        destination: { endpoint },
      },
    }) =>
      isSameEndpoint(endpoint, source) || sameInstance(endpoint, source)
        ? {
            message: `${endpoint.name} is being read, so it cannot be written too.`,
            fix: `Give \`${node.name}\` another destination.`,
          }
        : undefined,
  },
  {
    rule: 'deletes-unsupported',
    level: 'fatal',
    test: ({ pipeline, branch }) =>
      (pipeline.deletes ?? pipeline.incremental?.changeStream) && deleteHazardOf(branch) !== null
        ? {
            message: `The job carries deletes, but ${branch.destination.endpoint.name} cannot take them: ${deleteHazardOf(branch)!}.`,
            fix: `Write to a table that Tidemark creates, or ${pipeline.incremental?.changeStream ? 'use a cursor' : 'remove `deletes`'}.`,
          }
        : undefined,
  },
  {
    rule: 'deletes-unsupported',
    level: 'fatal',
    test(facts) {
      const obstacle =
        facts.pipeline.deletes?.reconcile === undefined
          ? undefined
          : obstacleToComparing(facts, facts.branch);
      if (obstacle === undefined) return undefined;
      return {
        message: `\`deletes.reconcile\` compares keys. ${obstacle}`,
        fix: 'Remove it. A `deletes.field` or a change stream needs no comparing.',
      };
    },
  },
  {
    rule: 'deletes-foreign',
    level: 'warning',
    test: ({
      pipeline,
      state,
      branch: {
        destination: { endpoint, isOwn, empty },
      },
    }) =>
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
    test: ({
      pipeline,
      state,
      stream,
      branch: {
        destination: { endpoint, isOwn },
      },
    }) =>
      pipeline.incremental?.changeStream && stream.filter !== null && !isOwn && !isToken(state.watermark)
        ? {
            message: `A change to a document outside the filter deletes its key from ${endpoint.name}, also if another job wrote that row.`,
            fix: 'Jobs that share the table each need their own `writer.source`.',
          }
        : undefined,
  },
  {
    rule: 'presql-erases',
    level: 'fatal',
    test: ({
      pipeline,
      branch: {
        destination: { endpoint, scriptRunner },
      },
    }) =>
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
    test({ state, pipeline, branches, branch, options, willBeEmptied }) {
      const unfinished = planIn(state, 'ordinary');
      const startsOver = options.full
        ? !unfinished || unfinished.kind === 'incremental' || unfinished.kind === 'changes'
        : !unfinished && state.watermark === null;
      const isNewcomer =
        state.destinations[branches.indexOf(branch)]!.isNewcomer &&
        !state.plans.some(({ isHistory }) => isHistory);
      const hasRows = !branch.destination.empty && !willBeEmptied;
      return (startsOver || isNewcomer) && hasRows && !options.backfill && !options.byKeyOnly
        ? resendProblem(branch, pipeline, state, options)
        : undefined;
    },
  },
  {
    rule: 'backfill-resend',
    level: 'warning',
    test: ({
      branch: {
        destination: { endpoint, empty, resendHazard },
      },
      options,
    }) =>
      options.backfill && !empty && resendHazard !== null
        ? {
            message: `A backfill sends documents that ${endpoint.name} may hold already, and ${resendHazard}.`,
            fix: 'Remove any duplicates in that range afterwards.',
          }
        : undefined,
  },
  {
    rule: 'replay-duplicates',
    level: 'warning',
    test: ({ branch: { destination }, thorough }) =>
      thorough && destination.resendHazard !== null && !destination.stateful
        ? {
            message: `After a crash or an outage, the last rows are sent to ${destination.endpoint.name} again, and ${destination.resendHazard}.`,
            fix: 'To have each row once, write to a destination that replaces rows by their key.',
          }
        : undefined,
  },
];
