// Refuses a job that seems to hide a field which would be copied all the same.
import { upstream } from '../../../job/graph/topology.js';
import type { Rule } from '../../../plugin/errors.js';
import { isWithin, quoteForJob } from '../../../plugin/helpers/field-names.js';
import { formatList } from '../../../plugin/helpers/text.js';
import { hidingByNode, nodeTitle } from '../hiding.js';
import type { StreamFacts, TargetFacts } from '../inspection.js';

/** A reader delivers the key, the cursor and the flag of soft deletes, even if its options leave them out. */
export const NEEDED_FIELD_RULE: Rule<StreamFacts> = {
  rule: 'hidden-field-needed',
  level: 'fatal',
  test({ stream, pipeline }) {
    const needed = [
      ...stream.key.map((field) => ({ field, role: 'the key', step: 'hash' })),
      { field: pipeline.incremental?.cursor, role: 'the cursor', step: 'drop' },
      { field: pipeline.deletes?.field, role: '`deletes.field`', step: 'drop' },
    ];
    return (stream.hides?.paths ?? []).flatMap((path) => {
      const found = needed.find(({ field }) => field !== undefined && isWithin(path, field));
      if (!found) return [];
      const { field, role, step } = found;
      const options = step === 'hash' ? ", secret: '${HASH_SECRET}'" : '';
      return {
        message: `The reader's projection drops ${path}, but that would be copied all the same, since it is ${path === field ? role : `a part of ${role}`}.`,
        fix: `Take it out of the projection. To hide it, add the step \`{ use: ${step}, fields: [${quoteForJob(path)}]${options} }\` to \`transform\`.`,
      };
    });
  },
};

/** A key may itself be private, as an e-mail address is. So a step that lists the fields to keep must name it. */
export const UNNAMED_KEY_RULE: Rule<TargetFacts> = {
  rule: 'key-unnamed',
  level: 'fatal',
  test(facts) {
    const { node, shape, destination } = facts.target;
    const { flow, incremental } = facts.pipeline;
    const { fields, storesUnlistedKey = true, endpoint } = destination;
    const hiding = hidingByNode(facts);
    const step = upstream(flow, [node.name]).find(({ name }) => hiding.get(name)?.passesUnnamedKey);
    const stored = shape.key.filter(
      (field) => !shape.schema?.some(({ name }) => name === field) && (fields?.includes(field) ?? true),
    );
    if (!step || shape.keyIsDerived || !storesUnlistedKey || stored.length === 0) return undefined;
    // An incremental job needs a key, so it cannot drop it.
    const steps = incremental ? '`hash`' : '`hash` or `drop`';
    return {
      message: `The key ${formatList(stored)} would be copied to ${endpoint.name}, although ${nodeTitle(facts, step.name)} does not name it.`,
      fix: `To copy it, add it to that step's \`fields\`, or add \`keepKey: true\` to leave the rows as they are. To hide it, put a ${steps} step for it before that one.`,
    };
  },
};
