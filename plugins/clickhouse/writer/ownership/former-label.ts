// After a job or a reader node is renamed, or its `source` changes, a load would store each document under a second
// label. The state tells of the old label. Where the state is lost or has another name, the table's own records do.
import type { Finding, InspectRequest } from '../../../../src/plugin/index.js';
import { changedLabelFinding, LABEL_CHANGED, sourceLabel } from '../../../common/write/shared-tables.js';
import { keepsLabelsApart } from '../table/collisions.js';
import { SOURCE } from '../column-names.js';
import { readWritersNote } from '../../sql/comments.js';
import type { ClickHouseServer } from '../../client/server.js';
import { literal, qualified, displayName } from '../../sql/quote.js';
import { hasRowsWhere } from '../queries.js';
import { columnNamed, endpointOf, type Table } from '../../sql/catalog.js';
import { firstLabel, type Target } from '../target.js';

interface LabelRecord {
  /** As in `Target.rowLabel`. */
  label: string;
  /** The `job/stream` that wrote the rows. An earlier release did not record it. */
  stream?: string;
  source: string;
  filter?: string;
}

function recordsOf(table: Table): LabelRecord[] {
  if (!table.metadata)
    return Object.entries(readWritersNote(table).rows).map(([label, record]) => ({ ...record, label }));
  const { sources = {}, filters, streams } = columnNamed(table, SOURCE)?.metadata ?? {};
  const { owner } = table.metadata;
  return [
    ...Object.entries(sources).map(([label, source]) => ({
      label,
      stream: streams?.[label],
      source,
      filter: filters?.[label],
    })),
    ...(owner ? [{ ...owner, label: '', stream: firstLabel(table) }] : []),
  ];
}

/** Two readers of one job may read the same documents on purpose. */
function isSibling({ label, stream }: LabelRecord, target: Target, request: InspectRequest): boolean {
  const { job, options } = target;
  const { name } = target.stream;
  return (
    request.otherReaders?.some((reader) => {
      const other = { ...request, label: reader === 'reader' ? name : `${reader}/${name}` };
      const labels = [undefined, options.source].map((source) =>
        sourceLabel(job, source, options.table, other),
      );
      return labels.includes(stream ?? label) || labels.includes(label);
    }) ?? true
  );
}

/** The labels under which this job may have stored the very documents that the stream reads. */
function recordedLabels(
  table: Table,
  target: Target,
  request: InspectRequest,
  isNewLabel: boolean,
): string[] {
  // Another job that names its own label means to be a second copy.
  const isSameJob = ({ label, stream }: LabelRecord): boolean =>
    target.options.source === undefined ||
    (stream ?? label).startsWith(`${target.job}/`) ||
    (stream === undefined && isNewLabel);
  return recordsOf(table)
    .filter(({ source, filter }) => source === target.sourceId && filter === target.filterId)
    .filter((record) => isSameJob(record) && !isSibling(record, target, request))
    .map(({ label }) => label);
}

/** `found` is the table as it is, and `isEmpty` whether it holds no row under the label that the stream has now. */
export async function formerLabel(
  server: ClickHouseServer,
  { found, prepared }: { found: Table; prepared: Table },
  target: Target,
  request: InspectRequest,
  isEmpty: boolean,
): Promise<Finding[]> {
  if (!keepsLabelsApart(prepared)) return [];
  const endpoint = endpointOf(server, found);
  const current = target.rowLabel(prepared);
  const last = request.lastRowLabel?.(endpoint);
  // The state of an earlier release has no label. If the table has never seen this one, the job had another.
  const isNewLabel =
    last === undefined && request.knows(endpoint) && !recordsOf(found).some(({ label }) => label === current);
  const labels = [last ?? [], isEmpty ? recordedLabels(found, target, request, isNewLabel) : []].flat();

  for (const label of new Set(labels)) {
    if (label === current) continue;
    const value = label || target.ownerLabel(found);
    const condition = columnNamed(found, SOURCE) ? `${SOURCE} = ${literal(value)}` : '1';
    if (!(await hasRowsWhere(server, found, condition))) continue;
    const name = label || firstLabel(found);
    const removal = `DELETE FROM ${qualified(found)} WHERE ${condition}`;
    if (name) return [changedLabelFinding(displayName(found), name, target.sourceLabel(prepared), removal)];
    return [
      {
        level: 'fatal',
        rule: LABEL_CHANGED,
        message: `${displayName(found)} holds these documents already, without a label. Under the label ${target.sourceLabel(prepared)} they would be there twice.`,
        fix: `To remove every row that has no label, run: ${removal}; and load again after \`sync state reset\`.`,
      },
    ];
  }
  return [];
}
