import { upstream } from '../../../job/graph/topology.js';
import type { Finding } from '../../../plugin/errors.js';
import { formatList } from '../../../plugin/helpers/text.js';
import { hidingByNode, nodeTitle } from '../hiding.js';
import type { InspectedSource, Target } from '../inspection.js';

/** A key may itself be private, as an e-mail address is, so a list of fields must not let it through unasked. */
export function unnamedKeyFindings(source: InspectedSource, { node, shape, destination }: Target): Finding[] {
  const hiding = hidingByNode(source);
  const step = upstream(source.pipeline.flow, [node.name]).find(
    ({ name }) => hiding.get(name)?.passesUnnamedKey,
  );
  const { fields, storesUnlistedKey = true, endpoint } = destination;
  const stored = shape.key.filter(
    (field) => !shape.schema?.some(({ name }) => name === field) && (fields?.includes(field) ?? true),
  );
  if (!step || shape.keyIsDerived || !storesUnlistedKey || stored.length === 0) return [];
  // An incremental job needs a key, so it cannot drop it.
  const steps = source.pipeline.incremental ? '`hash`' : '`hash` or `drop`';
  return [
    {
      level: 'fatal',
      rule: 'key-unnamed',
      message: `The key ${formatList(stored)} would be copied to ${endpoint.name}, although ${nodeTitle(source, step.name)} does not name it.`,
      fix: `To copy it, add it to that step's \`fields\`, or add \`keepKey: true\` to leave the rows as they are. To hide it, put a ${steps} step for it before that one.`,
    },
  ];
}
