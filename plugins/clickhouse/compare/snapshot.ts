import { Batch } from '../../../src/plugin/index.js';
import type { Mismatch, Snapshot } from '../../../src/plugin/read-back.js';
import { ENCLOSED, type Enclosure } from '../enclosure.js';
import { EXTRA, type LayoutColumn } from '../layout.js';
import type { Server } from '../server.js';
import { isSameExtra } from './extra.js';
import { guessKeys, keyText } from './source-keys.js';
import { hashOf, type Subject } from './subject.js';

interface Comparer {
  server: Server;
  subject: Subject;
  keys: Enclosure;
  documents: Enclosure;
}

/** A row's key hash, a hash of each compared column (empty if it is left to the server), and its `_extra`. */
type Details = [keyHash: string, columns: string, extra: string];
type StoredRow = [...Details, ...keyTexts: (string | null)[]];

/** A longer `_extra` is compared by its hash alone. */
const LONGEST_EXTRA = 2000;

function detailsOf({ keyHash, compared }: Subject, present: readonly LayoutColumn[]): string {
  const has = (name: string): boolean => present.some((column) => column.name === name);
  const hashes = compared.map((column) => (has(column.name) ? `hex(toUInt32(${hashOf([column])}))` : "''"));
  const extra = compared.some(({ name }) => name === EXTRA)
    ? `if(length(${EXTRA}) > ${LONGEST_EXTRA}, '', ${EXTRA})`
    : "''";
  return `toString(${keyHash}), arrayStringConcat([${[...hashes, "''"].join(', ')}], ' '), ${extra}`;
}

function parsed<Row>(reply: Buffer): Row[] {
  return reply
    .toString()
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line) as Row);
}

function mismatchOf(
  subject: Subject,
  [, hashes, extra]: Details,
  stored: readonly StoredRow[] = [],
): Mismatch | null {
  const [row, another] = stored;
  if (!row) return { fields: [], isInTheWay: false };
  if (subject.compared.length === 0) return null;
  if (another) return { fields: [], reason: 'it has more than one row', isInTheWay: true };

  const [expected, found] = [hashes.split(' '), row[1].split(' ')];
  const paths = subject.compared.flatMap((column) => (column.role === 'field' ? column.paths : []));
  const fields = subject.compared
    .filter((_, index) => expected[index] !== '' && expected[index] !== found[index])
    .map(({ name }) => name)
    .filter((name) => name !== EXTRA || !extra || !isSameExtra(row[2], extra, paths));
  return fields.length > 0 ? { fields, isInTheWay: subject.outlivesResend(fields) } : null;
}

/** Keeps the guesses that would be written as the stored key. */
async function sourceKeys(
  { subject, keys }: Comparer,
  stored: Map<bigint, StoredRow[]>,
): Promise<Snapshot['keys']> {
  const { fields, types } = subject.key;
  const guesses = [...stored].flatMap(([keyHash, [row]]) =>
    guessKeys(fields, row!.slice(3), types).map((key) => ({ keyHash, key })),
  );
  const { answers } = await keys.ask(
    Batch.from(guesses.map(({ key }) => key)),
    () => `SELECT ${subject.keyHash} FROM ${ENCLOSED} FORMAT RowBinary`,
  );
  const found = new Map([...stored.keys()].map((keyHash) => [keyHash, [] as Buffer[]]));
  for (const { rows, reply } of answers) {
    rows.forEach((row, index) => {
      const { keyHash, key } = guesses[row]!;
      if (reply.readBigUInt64LE(index * 8) === keyHash) found.get(keyHash)!.push(key);
    });
  }
  return found;
}

export async function takeSnapshot(comparer: Comparer, keyHashes: readonly bigint[]): Promise<Snapshot> {
  const { server, subject, documents } = comparer;
  const { current, keyHash, key, layout } = subject;
  const query = `SELECT ${detailsOf(subject, layout.columns)}, ${key.columns.map(keyText).join(', ')}
    ${current} AND ${keyHash} IN (${keyHashes.join(',')}) LIMIT 2 BY ${keyHash} FORMAT JSONCompactEachRow`;
  const stored = new Map<bigint, StoredRow[]>();
  const reply = await server.send(query, { settings: { max_query_size: String(4 * query.length) } });
  for (const row of parsed<StoredRow>(reply))
    stored.set(BigInt(row[0]), [...(stored.get(BigInt(row[0])) ?? []), row]);

  return {
    keys: await sourceKeys(comparer, stored),
    async compare(batch) {
      const { answers, misfits } = await documents.ask(
        batch,
        (columns) => `SELECT ${detailsOf(subject, columns)} FROM ${ENCLOSED} FORMAT JSONCompactEachRow`,
      );
      const mismatches = Array<Mismatch | null>(batch.length);
      for (const { rows, reply: text } of answers)
        parsed<Details>(text).forEach(
          (details, index) =>
            (mismatches[rows[index]!] = mismatchOf(subject, details, stored.get(BigInt(details[0])))),
        );
      for (const { row, field, reason } of misfits)
        mismatches[row] = {
          fields: field === null ? [] : [field],
          reason,
          isMisfit: true,
          isInTheWay: false,
        };
      return mismatches;
    },
  };
}
