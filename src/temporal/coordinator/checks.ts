// The checks of a stream that is to run on Temporal workers.
import { accepts } from '../../engine/inspect/checks/accept.js';
import { hidesCursor, hidesKey } from '../../engine/inspect/hiding.js';
import { canLookUp, type StreamFacts } from '../../engine/inspect/inspection.js';
import { errorLimitFor, rejectAllowance } from '../../engine/runtime/error-limit.js';
import { applyRules, type Finding, type Rule } from '../../plugin/errors.js';
import { hasLiteralSecret } from '../secrets.js';
import { RUN_LOCALLY } from '../server.js';

const RULES: Rule<StreamFacts & { exposed: string[] }>[] = [
  {
    rule: 'temporal-local',
    level: 'fatal',
    test: ({ pipeline: { reader, flow } }) =>
      [reader, ...flow]
        .filter(({ isLocal }) => isLocal)
        .map(({ name }) => ({
          message: `\`${name}\` works on this machine's files or terminal, so it cannot run on a worker.`,
          fix: RUN_LOCALLY,
        })),
  },
  {
    rule: 'temporal-stateful',
    level: 'fatal',
    test: ({ transforms, targets }) =>
      [
        ...[...transforms].flatMap(([name, { stateful }]) => (stateful ? name : [])),
        ...targets.flatMap(({ node, destination }) =>
          destination.stateful && !node.isLocal ? node.name : [],
        ),
      ].map((name) => ({
        message: `\`${name}\` keeps state with the checkpoints, so it cannot run on a worker.`,
        fix: RUN_LOCALLY,
      })),
  },
  {
    rule: 'temporal-secret',
    level: 'fatal',
    test: ({ exposed }) =>
      exposed.map((name) => ({
        message: `\`${name}\` has a password or secret written in the job, and Temporal would keep it in its history.`,
        fix: 'Replace it by a variable without a default, and set that here and on every worker.',
      })),
  },
  {
    rule: 'temporal-hidden-values',
    level: 'fatal',
    test(facts) {
      const isKeyHidden = facts.stream.key.length > 0 && hidesKey(facts.shapes.values());
      if (!isKeyHidden && !hidesCursor(facts)) return undefined;
      return {
        message: `A step hides the ${isKeyHidden ? 'key' : 'cursor'} of ${facts.stream.source.name}, but tasks are divided and resumed by its values, so Temporal would keep some of them in its history.`,
        fix: RUN_LOCALLY,
      };
    },
  },
  {
    rule: 'temporal-rejects',
    level: 'warning',
    test: (facts) =>
      !canLookUp(facts) &&
      rejectAllowance(errorLimitFor(facts.pipeline, facts.options)) !== 0 && {
        message: `Rows of ${facts.stream.source.name} cannot be read again by key, so on a worker its first reject fails the run, whatever the error limit.`,
        fix: 'Where the reader takes a `key`, give it one.',
      },
  },
  {
    rule: 'temporal-overlap',
    level: 'fatal',
    test: ({ survey, targets, pipeline, options }) =>
      targets.flatMap(({ node, destination: { endpoint, resendHazard } }) => {
        if (resendHazard === null || node.isLocal) return [];
        if (!survey.cursor && accepts('resend', pipeline, options)) return [];
        const cause = survey.cursor
          ? 'Workers keep no fingerprints, so each run sends the documents of the lookback again'
          : 'When a worker is lost, its last rows are sent again';
        return {
          message: `${cause}, and in ${endpoint.name} they count twice.`,
          fix: 'Write to a table that keeps one row for each key, or run without --temporal.',
        };
      }),
  },
  {
    rule: 'temporal-versions',
    level: 'warning',
    test: ({ targets }) =>
      targets
        .filter(({ shape, destination }) => shape.key.length > 0 && destination.resendHazard === null)
        .filter(({ node, destination }) => !node.isLocal && !destination.greatestVersion)
        .map(({ destination }) => ({
          message: `${destination.endpoint.name} keeps no versions, so a worker that was taken for dead and wakes can put older rows over newer ones.`,
          fix: 'After a run that has lost a worker, end that worker and run `sync verify`.',
        })),
  },
];

export async function checkForWorkers(facts: StreamFacts): Promise<Finding[]> {
  const exposed: string[] = [];
  for (const node of [facts.pipeline.reader, ...facts.pipeline.flow])
    if (await hasLiteralSecret(node, facts.job.variables)) exposed.push(node.name);
  return applyRules(RULES, { ...facts, exposed });
}
