import type { Item, JobName, Rig } from './rig.js';

export function readSource(rig: Rig, job: JobName): Promise<Item[]> {
  return rig.collection(job).find({}, { readConcern: 'majority' }).toArray();
}

/**
 * Tells how the table falls short of `source`. With `exact` it must equal it. Without, the source may have
 * changed since it was read, so newer and further rows are in order.
 */
export async function differences(rig: Rig, job: JobName, source: Item[], exact: boolean) {
  const rows = await rig.sql(
    `SELECT _id, revision, toUnixTimestamp64Milli(updateDate) AS time FROM ${rig.table(job)} FINAL`,
  );
  const stored = new Map(rows.map((row) => [row._id, row]));
  const found = source.flatMap(({ _id, revision, updateDate }) => {
    const row = stored.get(_id);
    if (!row) return `document ${_id} is missing`;
    if (row.revision === revision && row.time === updateDate.getTime()) return [];
    if (!exact && Number(row.revision) > revision) return [];
    return `document ${_id} is at revision ${revision}, and its row is ${JSON.stringify(row)}`;
  });
  if (exact && rows.length > source.length) found.push(`${rows.length} rows for ${source.length} documents`);
  return found;
}
