// The engine's rules that are applied to each of a stream's targets.
import type { Rule } from '../../../plugin/errors.js';
import { isSameEndpoint, isSameInstance } from '../../../state/rules/endpoints.js';
import { carriesDeletes, type TargetFacts, whyNotComparable, whyNotDeletable } from '../inspection.js';

/** Whether a destination that the job did not create has rows, although the job has never written to it. */
function hasForeignRows({ saved: { state }, target: { destination } }: TargetFacts): boolean {
  const hasWritten = state.watermark !== null || state.syncedThrough !== null || state.partlyLoaded;
  return !destination.isOwn && !destination.empty && !hasWritten;
}

export const TARGET_RULES: Rule<TargetFacts>[] = [
  {
    rule: 'destination-is-source',
    level: 'fatal',
    test: ({ stream: { source }, target: { node, destination } }) =>
      (isSameEndpoint(destination.endpoint, source) || isSameInstance(destination.endpoint, source)) && {
        message: `${destination.endpoint.name} is being read, so it cannot be written too.`,
        fix: `Give \`${node.name}\` another destination.`,
      },
  },
  {
    rule: 'deletes-unsupported',
    level: 'fatal',
    test: ({ pipeline, target }) =>
      carriesDeletes(pipeline) &&
      whyNotDeletable(target) !== null && {
        message: `The job carries deletes, but ${target.destination.endpoint.name} cannot take them: ${whyNotDeletable(target)!}.`,
        fix: `Write to a table that Tidemark creates, or ${pipeline.incremental?.changeStream ? 'use a cursor' : 'remove `deletes`'}.`,
      },
  },
  {
    rule: 'deletes-unsupported',
    level: 'fatal',
    test(facts) {
      const whyNot = whyNotComparable(facts, facts.target);
      if (facts.pipeline.deletes?.reconcile === undefined || whyNot === undefined) return undefined;
      return {
        message: `\`deletes.reconcile\` compares keys. ${whyNot}`,
        fix: 'Remove it. A `deletes.field` or a change stream needs no comparing.',
      };
    },
  },
  {
    rule: 'deletes-unsupported',
    level: 'fatal',
    test({ pipeline, target }) {
      const { openEraser, keepsTombstones, endpoint } = target.destination;
      if (pipeline.deletes?.purge === undefined) return undefined;
      const whyNot =
        whyNotDeletable(target) ??
        (openEraser && keepsTombstones ? null : 'it has no tombstones that tell when a document was deleted');
      if (whyNot === null) return undefined;
      return {
        message: `\`deletes.purge\` cannot erase deleted documents from ${endpoint.name}: ${whyNot}.`,
        fix: 'Write to a ClickHouse table that Tidemark creates, or remove `deletes.purge`.',
      };
    },
  },
  {
    rule: 'deletes-foreign',
    level: 'fatal',
    test: (facts) =>
      facts.pipeline.deletes?.reconcile !== undefined &&
      hasForeignRows(facts) && {
        message: `${facts.target.destination.endpoint.name} has rows from before this job. Reconciling would delete every one that has no document in the source.`,
        fix: 'If some must stay, remove `deletes.reconcile`. `sync verify --keys` counts them as extra.',
      },
  },
  {
    rule: 'changes-foreign',
    level: 'fatal',
    test: (facts) =>
      facts.pipeline.incremental?.changeStream &&
      facts.pipeline.deletes?.hard !== 'keep' &&
      facts.stream.filter !== null &&
      hasForeignRows(facts) && {
        message: `${facts.target.destination.endpoint.name} has rows from before this job. A change to a document outside the filter would delete its row, also if another job wrote it.`,
        fix: 'Give each job that shares the table its own `writer.source`.',
      },
  },
];
