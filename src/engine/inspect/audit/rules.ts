// The checks of the audit's scope, and of what a job does about hard deletes.
import type { Rule } from '../../../plugin/errors.js';
import { destinationRecord } from '../../../state/rules/destinations.js';
import { isSameFilter } from '../../../state/rules/filter.js';
import { nodeTitle } from '../hiding.js';
import type { StreamFacts, TargetFacts } from '../inspection.js';
import { describeFilter } from './filter.js';
import { chosenHardDeletes, hardDeletes, hardDeletesFix, savedDeletesNote } from './hard-deletes.js';
import { auditSettings, whyNotAudited } from './scope.js';

/** Whether the destination has rows that another filter has chosen. Without a note, only the reader's is known. */
function hasFilterChanged(facts: TargetFacts, digest: string | null): boolean {
  const { target, stream, saved } = facts;
  if (target.destination.empty) return false;
  const note = savedDeletesNote(target);
  if (note) return digest !== null && digest !== note.filter;
  const { identity } = saved.state;
  return identity !== null && stream.filter !== null && !isSameFilter(stream.filter, identity.filter);
}

/** Why the destination may be meant to hold rows that the stream no longer has. The text has no full stop. */
function whyMaybeArchive(facts: TargetFacts): string | undefined {
  const { expiry } = facts.stream;
  if (expiry?.isCertain) return expiry.cause;
  const { digests, variable, clock } = describeFilter(facts, facts.target.node.name);
  if (variable) return `The filter of ${nodeTitle(facts, variable.node)} holds the variable ${variable.name}`;
  if (clock) return `The filter of ${nodeTitle(facts, clock)} uses the current time`;
  return hasFilterChanged(facts, digests.filter) ? "The job's filter has changed" : undefined;
}

/** Whether no row of an earlier run outlasts this one. */
function losesOldRows({ state, target: { destination, preparation } }: TargetFacts): boolean {
  return preparation.removes === 'all' || destinationRecord(state, destination.endpoint).purge !== undefined;
}

export const HARD_DELETE_RULES: Rule<TargetFacts>[] = [
  {
    rule: 'deletes-undecided',
    level: 'fatal',
    test(facts) {
      const { job, pipeline, target } = facts;
      if (chosenHardDeletes(pipeline) || !auditSettings(facts, target) || losesOldRows(facts))
        return undefined;
      const reason = whyMaybeArchive(facts);
      return (
        reason !== undefined && {
          message: `${reason}, so ${target.destination.endpoint.name} may be meant to keep rows whose documents the job no longer reads.`,
          fix: hardDeletesFix(job),
        }
      );
    },
  },
  {
    rule: 'deletes-unsupported',
    level: 'fatal',
    test(facts) {
      const { pipeline, target } = facts;
      const { deletes, incremental } = pipeline;
      if (deletes?.hard !== 'mirror' || deletes.reconcile !== undefined || incremental?.changeStream)
        return undefined;
      if (auditSettings(facts, target) || target.preparation.removes === 'all') return undefined;
      const obstacle = whyNotAudited(facts, target);
      return {
        message: `\`deletes.hard\` is mirror, but nothing would find the rows to delete from ${target.destination.endpoint.name}. ${obstacle ?? 'The audit is turned off.'}`,
        fix: `Remove \`deletes.hard\`, or ${obstacle ? 'follow a change stream' : 'turn the audit on'}.`,
      };
    },
  },
  {
    rule: 'deletes-foreign',
    level: 'fatal',
    test(facts) {
      const { job, pipeline, target } = facts;
      const { mayHoldOtherRows, endpoint } = target.destination;
      const isCompared =
        pipeline.deletes?.reconcile !== undefined || auditSettings(facts, target) !== undefined;
      if (!mayHoldOtherRows || !isCompared || hardDeletes(facts, target) !== 'mirror') return undefined;
      const otherwise =
        pipeline.deletes?.reconcile !== undefined
          ? 'remove `deletes.reconcile`'
          : `set \`${pipeline.incremental?.changeStream ? job.settingLine('audit', false) : job.settingLine('deletes', { hard: 'keep' })}\``;
      return {
        message: `Other jobs may write to ${endpoint.name}, and their rows cannot be told from this job's. A comparison with the source would delete them.`,
        fix: `Give each job its own table or its own \`writer.source\`, or ${otherwise}.`,
      };
    },
  },
];

export const UNAUDITED_RULE: Rule<StreamFacts> = {
  rule: 'audit-impossible',
  level: 'warning',
  test(facts) {
    const { job, pipeline, targets, thorough } = facts;
    if (pipeline.audit === false) return undefined;
    const reasons = targets.flatMap((target) => whyNotAudited(facts, target) ?? []);
    const coversNone = reasons.length === targets.length;
    if (!thorough && !(coversNone && pipeline.audit !== undefined)) return undefined;
    const effect = coversNone
      ? 'the stream is not audited, and its verifiedThrough stays null'
      : "that destination is not audited, and the stream's verifiedThrough speaks only for the others";
    return [...new Set(reasons)].map((reason) => ({
      message: `${reason} So ${effect}.`,
      fix: coversNone
        ? `If that is as it should be, \`${job.settingLine('audit', false)}\` ends this warning.`
        : 'Changes that a run cannot see are not repaired there.',
    }));
  },
};
