// The checks for rows that a stream finds in its table when its state does not know that table.
import { DIGEST_BYTES, type Finding, type InspectRequest } from '../../../../src/plugin/index.js';
import { matchHazard } from '../table/identity.js';
import { isGranted } from '../checks/privileges.js';
import type { ClickHouseServer } from '../../client/server.js';
import { qualified, displayName } from '../../sql/quote.js';
import type { Table } from '../../sql/catalog.js';
import { recordedSources, type Target } from '../target.js';
import { needsWritersNote, SECOND_WRITER_FIX } from './owners.js';

/** Whether the table has rows with the keys of sampled documents, and not one of them holds its document. */
async function holdsOtherDocuments(
  server: ClickHouseServer,
  target: Target,
  request: InspectRequest,
): Promise<boolean> {
  const sample = await request.sample();
  if (sample.length === 0) return false;
  const { openReadBack } = await import('../verify/read-back.js');
  const readBack = await openReadBack(server, target, request, { keysOnly: false });
  const digests = await readBack.digest(sample);
  const keyHashes = Array.from(sample.offsets, (_, row) => digests.readBigUInt64LE(row * DIGEST_BYTES));
  const mismatches = await (await readBack.snapshot(keyHashes)).compare(sample);
  return !mismatches.includes(null) && mismatches.some((each) => each?.fields.length && !each.isMisfit);
}

/** A user who may not write comments leaves no record of a writer. Then only the rows can tell of another job. */
export async function unrecordedWriter(
  server: ClickHouseServer,
  table: Table,
  target: Target,
  request: InspectRequest,
): Promise<Finding[]> {
  const sources = recordedSources(table);
  const lacksRecord = table.metadata
    ? target.rowLabel(table) !== '' && sources[target.sourceLabel(table)] === undefined
    : needsWritersNote(table, target) && Object.keys(sources).length === 0;
  const isInDoubt =
    lacksRecord &&
    !request.takesOver &&
    matchHazard(table, target) === null &&
    !(await isGranted(server, `ALTER COMMENT COLUMN ON ${qualified(table)}`)) &&
    (await isGranted(server, `SELECT ON ${qualified(table)}`));
  if (!isInDoubt || !(await holdsOtherDocuments(server, target, request))) return [];
  const message = `${displayName(table)} has rows with the keys of this job's documents, and all have other values. They may be another job's, which this one would replace.`;
  return [{ level: 'fatal', rule: 'table-shared-keys', message, fix: SECOND_WRITER_FIX }];
}
