// The checks for rows that a stream finds in its table when its state does not know that table.
import type { Finding, InspectRequest } from '../../src/plugin/index.js';
import { DIGEST_BYTES } from '../../src/plugin/read-back.js';
import { sourceLabel } from '../common/source-label.js';
import { matchHazard } from './identity.js';
import { SOURCE } from './layout.js';
import { claim } from './namesake.js';
import { isGranted } from './privileges.js';
import type { Server } from './server.js';
import { literal, qualified, shown } from './sql.js';
import { hasRowsWhere } from './stored.js';
import { columnNamed, type Table } from './table.js';
import type { Target } from './target.js';
import { needsWritersNote, recordedWriters, SECOND_WRITER_FIX } from './writers-note.js';

/** Whether the table has rows with the keys of sampled documents, and not one of them holds its document. */
async function holdsOtherDocuments(
  server: Server,
  target: Target,
  request: InspectRequest,
): Promise<boolean> {
  const sample = await request.sample();
  if (sample.length === 0) return false;
  const { openReadBack } = await import('./compare/read-back.js');
  const readBack = await openReadBack(server, target, request, { keysOnly: false });
  const digests = await readBack.digest(sample);
  const keyHashes = Array.from(sample.offsets, (_, row) => digests.readBigUInt64LE(row * DIGEST_BYTES));
  const mismatches = await (await readBack.snapshot(keyHashes)).compare(sample);
  return !mismatches.includes(null) && mismatches.some((each) => each?.fields.length && !each.isMisfit);
}

/** A user who may not write comments leaves no record of a writer. Then only the rows can tell of another job. */
export async function unrecordedWriter(
  server: Server,
  table: Table,
  target: Target,
  request: InspectRequest,
): Promise<Finding[]> {
  const lacksRecord = table.note
    ? claim(table, target) !== undefined
    : needsWritersNote(table, target) && Object.keys(recordedWriters(table)).length === 0;
  const isInDoubt =
    lacksRecord &&
    !request.takesOver &&
    matchHazard(table, target) === null &&
    !(await isGranted(server, `ALTER COMMENT COLUMN ON ${qualified(table)}`)) &&
    (await isGranted(server, `SELECT ON ${qualified(table)}`));
  if (!isInDoubt || !(await holdsOtherDocuments(server, target, request))) return [];
  const message = `${shown(table)} has rows with the keys of this job's documents, and all have other values. They may be another job's, which this one would replace.`;
  return [{ level: 'fatal', rule: 'table-shared-keys', message, fix: SECOND_WRITER_FIX }];
}

/** The labels under which a created table has recorded the very documents that this stream reads. */
function labelsOfSameDocuments(table: Table, target: Target): { label: string; value: string }[] {
  const { sources = {}, filters = {} } = columnNamed(table, SOURCE)?.note ?? {};
  const recorded = Object.entries(sources).map(([label, source]) => ({
    label,
    value: label,
    source,
    filter: filters[label],
  }));
  const { job, owner } = table.note ?? {};
  if (owner)
    recorded.push({
      label: `${job!}/${owner.stream}`,
      value: target.ownerLabel(table),
      source: owner.source,
      filter: owner.filter,
    });
  return recorded.filter(({ source, filter }) => source === target.sourceId && filter === target.filterId);
}

/** After a job or a reader node is renamed, or gets a `source`, a load would store each document under a second label. */
export async function formerLabel(
  server: Server,
  table: Table,
  target: Target,
  request: InspectRequest,
): Promise<Finding[]> {
  const { job, options, stream } = target;
  const labelAt = (prefix: string, reader: string): string =>
    sourceLabel(prefix, undefined, options.table, {
      ...request,
      label: reader === 'reader' ? stream.name : `${reader}/${stream.name}`,
    });
  // Two readers of one job may read the same documents on purpose.
  const isSibling = (label: string): boolean =>
    request.otherReaders?.some((reader) =>
      [job, options.source ?? job].some((prefix) => label === labelAt(prefix, reader)),
    ) ?? true;
  // Another job that names its own label means to be a second copy.
  const isSameJob = (label: string): boolean => options.source === undefined || label.startsWith(`${job}/`);

  for (const { label, value } of labelsOfSameDocuments(table, target)) {
    if (value === target.sourceLabel(table) || isSibling(label) || !isSameJob(label)) continue;
    const condition = columnNamed(table, SOURCE) ? `${SOURCE} = ${literal(value)}` : '1';
    if (!(await hasRowsWhere(server, table, condition))) continue;
    return [
      {
        level: 'fatal',
        rule: 'label-changed',
        message: `${shown(table)} holds these documents already, as ${label}. Under the label ${target.sourceLabel(table)} they would be there twice.`,
        fix: `Go back to the old name of the job or node, or to the old \`writer.source\`. Or run: DELETE FROM ${qualified(table)} WHERE ${condition}; and load again.`,
      },
    ];
  }
  return [];
}
