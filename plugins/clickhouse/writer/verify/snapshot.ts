import { Batch, formatDiagnosis, type Mismatch, type Snapshot } from '../../../../src/plugin/index.js';
import { EXTERNAL_TABLE, type ExternalTable, type Query } from '../external-table.js';
import type { LayoutColumn } from '../layout.js';
import { EXTRA } from '../column-names.js';
import { jsonLines, type ClickHouseServer } from '../../client/server.js';
import { querySizeSettings } from '../../client/settings.js';
import { isSameExtra } from './extra.js';
import { guessKeys, keyText } from './source-keys.js';
import { hashOf, type Subject } from './comparison.js';

interface Comparer {
  server: ClickHouseServer;
  subject: Subject;
  keys: ExternalTable;
  documents: ExternalTable;
}

/** A row's key hash, and then what else was asked of it. */
type Row = [keyHash: string, first: string, ...rest: (string | null)[]];

const FORMAT = 'FORMAT JSONCompactEachRow';

/** Up to two current rows for each key hash. */
async function storedRows(
  { server, subject }: Comparer,
  values: string,
  keyHashes: readonly (bigint | string)[],
): Promise<Map<string, Row[]>> {
  const { current, keyHash } = subject;
  const query = `SELECT toString(${keyHash}), ${values} ${current} AND ${keyHash} IN (${keyHashes.join(',')})
    LIMIT 2 BY ${keyHash} ${FORMAT}`;
  const stored = new Map<string, Row[]>();
  for (const row of jsonLines<Row>(await server.send(query, { settings: querySizeSettings(query) })))
    stored.set(row[0], [...(stored.get(row[0]) ?? []), row]);
  return stored;
}

/** For each document its row, or why it has none. */
async function enclosedRows(
  enclosure: ExternalTable,
  batch: Batch,
  query: Query,
): Promise<(Row | Mismatch)[]> {
  const { answers, rejections } = await enclosure.query(
    batch,
    (present) => `${query(present)} FROM ${EXTERNAL_TABLE} ${FORMAT}`,
  );
  const found = Array<Row | Mismatch>(batch.length);
  for (const { rows, reply } of answers)
    jsonLines<Row>(reply).forEach((row, index) => (found[rows[index]!] = row));
  for (const { row, field, diagnosis } of rejections)
    found[row] = {
      fields: field === null ? [] : [field],
      reason: formatDiagnosis(diagnosis),
      isMisfit: true,
      isInTheWay: false,
    };
  return found;
}

/** A hash of each compared column, or nothing where its value is not known. */
function columnHashes({ compared }: Subject, known: readonly LayoutColumn[]): string {
  const hashes = compared.map((column) =>
    known.includes(column) ? `hex(toUInt32(${hashOf([column])}))` : "''",
  );
  return `arrayStringConcat([${[...hashes, "''"].join(', ')}], ' ')`;
}

function mismatchOf(subject: Subject, [, hashes]: Row, [row, another]: readonly Row[] = []): Mismatch | null {
  if (!row) return { fields: [], isInTheWay: false };
  if (another) return { fields: [], reason: 'it has more than one row', isInTheWay: true };
  const [expected, found] = [hashes.split(' '), row[1].split(' ')];
  const fields = subject.compared
    .filter((_, index) => expected[index] !== '' && expected[index] !== found[index])
    .map(({ name }) => name);
  return fields.length > 0 ? { fields, isInTheWay: subject.outlivesResend(fields) } : null;
}

/** Keeps the guesses that would be written as the stored key. */
async function sourceKeys(
  { subject, keys }: Comparer,
  stored: Map<string, Row[]>,
): Promise<Snapshot['keys']> {
  const guesses = [...stored].flatMap(([keyHash, [row]]) =>
    guessKeys(subject.key, row!.slice(2)).map((key) => ({ keyHash, key })),
  );
  const written = await enclosedRows(
    keys,
    Batch.from(guesses.map(({ key }) => key)),
    () => `SELECT toString(${subject.keyHash})`,
  );
  const found = new Map([...stored.keys()].map((keyHash) => [BigInt(keyHash), [] as Buffer[]]));
  guesses.forEach(({ keyHash, key }, index) => {
    const row = written[index]!;
    if (Array.isArray(row) && row[0] === keyHash) found.get(BigInt(keyHash))!.push(key);
  });
  return found;
}

/** Takes `_extra` out of the mismatches in which it only says the same in other words. */
async function excuseExtra(comparer: Comparer, batch: Batch, mismatches: (Mismatch | null)[]): Promise<void> {
  const { subject, documents } = comparer;
  const rows = mismatches.flatMap((each, row) => (each?.fields.includes(EXTRA) && !each.isMisfit ? row : []));
  if (rows.length === 0) return;
  const expected = (await enclosedRows(
    documents,
    batch.select(rows),
    () => `SELECT toString(${subject.keyHash}), ${EXTRA}`,
  )) as Row[];
  const stored = await storedRows(
    comparer,
    EXTRA,
    expected.map(([keyHash]) => keyHash),
  );
  const columns = subject.compared.filter((column) => column.role === 'field');
  expected.forEach(([keyHash, extra], index) => {
    if (!isSameExtra(stored.get(keyHash)?.[0]?.[1] ?? '', extra, columns)) return;
    const mismatch = mismatches[rows[index]!]!;
    const fields = mismatch.fields.filter((name) => name !== EXTRA);
    mismatches[rows[index]!] = fields.length > 0 ? { ...mismatch, fields } : null;
  });
}

export async function takeSnapshot(comparer: Comparer, keyHashes: readonly bigint[]): Promise<Snapshot> {
  const { subject, keys, documents } = comparer;
  const { keyHash, key, compared } = subject;
  const stored = await storedRows(
    comparer,
    [columnHashes(subject, compared), ...key.columns.map(keyText)].join(', '),
    keyHashes,
  );
  const isStored = (row: Row | Mismatch): boolean => Array.isArray(row) && stored.has(row[0]);

  return {
    keys: await sourceKeys(comparer, stored),
    async compare(batch) {
      const expected = await enclosedRows(documents, batch, (present) => {
        const { known, clause } = subject.enclosed(present);
        return `${clause}SELECT toString(${keyHash}), ${columnHashes(subject, known)}`;
      });
      const mismatches = expected.map((row) =>
        Array.isArray(row) ? mismatchOf(subject, row, stored.get(row[0])) : row,
      );
      await excuseExtra(comparer, batch, mismatches);
      if (!subject.keysOnly) return mismatches;
      // Any row will do. Of a document that has none, it still matters whether it fits.
      const written = await enclosedRows(keys, batch, () => `SELECT toString(${keyHash})`);
      return mismatches.map((mismatch, row) => (isStored(written[row]!) ? null : mismatch));
    },
  };
}
