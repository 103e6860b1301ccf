import type { Endpoint, Finding, InspectRequest } from '../../../src/plugin/index.js';

export const LABEL_CHANGED = 'label-changed';

/** `removal` is the statement that deletes the rows with the former label. */
export function changedLabelFinding(
  table: string,
  former: string,
  current: string,
  removal: string,
): Finding {
  return {
    level: 'fatal',
    rule: LABEL_CHANGED,
    message: `${table} holds these documents already, as ${former}. Under the label ${current} they would be there twice.`,
    fix: `Go back to the old name of the job or node, or to the old \`writer.source\`. Or run: ${removal}; and load again after \`sync state reset\`.`,
  };
}

interface LabelledRows {
  exist(label: string): Promise<boolean>;
  removal(label: string): string;
}

/** Refuses a stream while the destination has rows under the label that the stream's state last knew. */
export async function checkLastLabel(
  request: InspectRequest,
  endpoint: Endpoint,
  current: string,
  rows: LabelledRows,
): Promise<Finding[]> {
  const last = request.lastRowLabel?.(endpoint);
  if (last === undefined || last === current || !(await rows.exist(last))) return [];
  return [changedLabelFinding(endpoint.name, last, current, rows.removal(last))];
}
