// Fetches the rows with certain keys, and finds the columns in which they differ from their documents.
import { Batch, formatDiagnosis, type Mismatch, type Snapshot } from '../../../../src/plugin/index.js';
import { EXTERNAL_TABLE, type ExternalTable, type Query } from '../external-table.js';
import type { LayoutColumn } from '../layout.js';
import { EXTRA } from '../column-names.js';
import { jsonLines, type ClickHouseServer } from '../../client/server.js';
import { querySizeSettings } from '../../client/settings.js';
import { isSameExtra } from './extra.js';
import { guessKeys, keyText } from './source-keys.js';
import { hashColumns, type Comparison } from './comparison.js';

interface Comparer {
  server: ClickHouseServer;
  comparison: Comparison;
  keys: ExternalTable;
  documents: ExternalTable;
}

/** A row's key hash, followed by the other selected values. */
type KeyedRow = [keyHash: string, first: string, ...rest: (string | null)[]];

const FORMAT = 'FORMAT JSONCompactEachRow';

/** Fetches up to two current rows for each key hash. A second one shows a duplicate. */
async function fetchStoredRows(
  { server, comparison }: Comparer,
  values: string,
  keyHashes: readonly (bigint | string)[],
): Promise<Map<string, KeyedRow[]>> {
  const { current, keyHash } = comparison;
  const query = `SELECT toString(${keyHash}), ${values} ${current} AND ${keyHash} IN (${keyHashes.join(',')})
    LIMIT 2 BY ${keyHash} ${FORMAT}`;
  const stored = new Map<string, KeyedRow[]>();
  for (const row of jsonLines<KeyedRow>(await server.send(query, { settings: querySizeSettings(query) })))
    stored.set(row[0], [...(stored.get(row[0]) ?? []), row]);
  return stored;
}

/** Runs a query on the documents. Returns the result for each, or a mismatch if it does not fit the table. */
async function queryDocuments(
  external: ExternalTable,
  batch: Batch,
  query: Query,
): Promise<(KeyedRow | Mismatch)[]> {
  const { answers, rejections } = await external.query(
    batch,
    (present) => `${query(present)} FROM ${EXTERNAL_TABLE} ${FORMAT}`,
  );
  const found = Array<KeyedRow | Mismatch>(batch.length);
  for (const { rows, reply } of answers)
    jsonLines<KeyedRow>(reply).forEach((row, index) => (found[rows[index]!] = row));
  for (const { row, field, diagnosis } of rejections)
    found[row] = {
      fields: field === null ? [] : [field],
      reason: formatDiagnosis(diagnosis),
      isMisfit: true,
      isInTheWay: false,
    };
  return found;
}

/** SQL for a list with a hash of each compared column. The item is empty where the value is not known. */
function columnHashes({ compared }: Comparison, known: readonly LayoutColumn[]): string {
  const hashes = compared.map((column) =>
    known.includes(column) ? `hex(toUInt32(${hashColumns([column])}))` : "''",
  );
  return `arrayStringConcat([${[...hashes, "''"].join(', ')}], ' ')`;
}

function compareRow(
  comparison: Comparison,
  [, hashes]: KeyedRow,
  [row, another]: readonly KeyedRow[] = [],
): Mismatch | null {
  if (!row) return { fields: [], isInTheWay: false };
  if (another) return { fields: [], reason: 'it has more than one row', isInTheWay: true };
  const [expected, found] = [hashes.split(' '), row[1].split(' ')];
  const fields = comparison.compared
    .filter((_, index) => expected[index] !== '' && expected[index] !== found[index])
    .map(({ name }) => name);
  return fields.length > 0 ? { fields, isInTheWay: comparison.outlivesResend(fields) } : null;
}

/** Guesses the source's key for each stored row, and keeps the guesses that would be written as that row's key. */
async function recoverSourceKeys(
  { comparison, keys }: Comparer,
  stored: Map<string, KeyedRow[]>,
): Promise<Snapshot['keys']> {
  const guesses = [...stored].flatMap(([keyHash, [row]]) =>
    guessKeys(comparison.key, row!.slice(2)).map((key) => ({ keyHash, key })),
  );
  const written = await queryDocuments(
    keys,
    Batch.from(guesses.map(({ key }) => key)),
    () => `SELECT toString(${comparison.keyHash})`,
  );
  const found = new Map([...stored.keys()].map((keyHash) => [BigInt(keyHash), [] as Buffer[]]));
  guesses.forEach(({ keyHash, key }, index) => {
    const row = written[index]!;
    if (Array.isArray(row) && row[0] === keyHash) found.get(BigInt(keyHash))!.push(key);
  });
  return found;
}

/** Removes `_extra` from the mismatches in which its two values mean the same. */
async function ignoreEqualExtra(
  comparer: Comparer,
  batch: Batch,
  mismatches: (Mismatch | null)[],
): Promise<void> {
  const { comparison, documents } = comparer;
  const rows = mismatches.flatMap((each, row) => (each?.fields.includes(EXTRA) && !each.isMisfit ? row : []));
  if (rows.length === 0) return;
  const expected = (await queryDocuments(
    documents,
    batch.select(rows),
    () => `SELECT toString(${comparison.keyHash}), ${EXTRA}`,
  )) as KeyedRow[];
  const stored = await fetchStoredRows(
    comparer,
    EXTRA,
    expected.map(([keyHash]) => keyHash),
  );
  const columns = comparison.compared.filter((column) => column.role === 'field');
  expected.forEach(([keyHash, extra], index) => {
    if (!isSameExtra(stored.get(keyHash)?.[0]?.[1] ?? '', extra, columns)) return;
    const mismatch = mismatches[rows[index]!]!;
    const fields = mismatch.fields.filter((name) => name !== EXTRA);
    mismatches[rows[index]!] = fields.length > 0 ? { ...mismatch, fields } : null;
  });
}

export async function takeSnapshot(comparer: Comparer, keyHashes: readonly bigint[]): Promise<Snapshot> {
  const { comparison, keys, documents } = comparer;
  const { keyHash, key, compared } = comparison;
  const stored = await fetchStoredRows(
    comparer,
    [columnHashes(comparison, compared), ...key.columns.map(keyText)].join(', '),
    keyHashes,
  );
  const isStored = (row: KeyedRow | Mismatch): boolean => Array.isArray(row) && stored.has(row[0]);

  return {
    keys: await recoverSourceKeys(comparer, stored),
    async compare(batch) {
      const expected = await queryDocuments(documents, batch, (present) => {
        const { known, clause } = comparison.withDefaults(present);
        return `${clause}SELECT toString(${keyHash}), ${columnHashes(comparison, known)}`;
      });
      const mismatches = expected.map((row) =>
        Array.isArray(row) ? compareRow(comparison, row, stored.get(row[0])) : row,
      );
      await ignoreEqualExtra(comparer, batch, mismatches);
      if (!comparison.keysOnly) return mismatches;
      // Only keys are compared, so any stored row matches. A document without a row keeps its mismatch.
      const written = await queryDocuments(keys, batch, () => `SELECT toString(${keyHash})`);
      return mismatches.map((mismatch, row) => (isStored(written[row]!) ? null : mismatch));
    },
  };
}
