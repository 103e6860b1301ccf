// Finds the documents that were deleted long enough ago, and whose values some table still holds.
import { Batch, type EraseRequest } from '../../../../src/plugin/index.js';
import { namesOf } from '../../sql/catalog.js';
import { DELETED, VERSION } from '../../sql/column-names.js';
import { identifier, identifierList, literal, qualified } from '../../sql/quote.js';
import { planSlices } from '../old-rows/retire.js';
import { readInChunks } from '../rebuild/carry/rows-ahead.js';
import { guessKeys, keyText } from '../verify/source-keys.js';
import type { KeyedTable } from './keyed-table.js';
import { keepsTooMuch, placingColumns } from './tombstones.js';

const KEYS_PER_BATCH = 100_000;

/** The key as text, which is the same in tables that store it in different types. */
function keyAsText({ holder: { table, target } }: KeyedTable): string {
  const columns = namesOf(target.keyColumns(table.columns));
  return `sipHash128(${columns.map((name) => `ifNull(toString(${identifier(name)}), '')`).join(', ')})`;
}

function ownRows({ holder }: KeyedTable): string {
  return `FROM ${qualified(holder.table)} WHERE ${holder.ownRows}`;
}

/** The part of a query of the table in use that gives one row for each of those documents. */
function deletedDocuments(
  live: KeyedTable,
  copies: readonly KeyedTable[],
  { below, settledBelow }: Omit<EraseRequest, 'keys'>,
  slice: string,
): string {
  const tombstones = `${ownRows(live)} AND ${DELETED} AND ${slice}`;
  const newest = (condition: string): string => `maxIf(${VERSION}, ${condition})`;
  const hasRow = `countIf(NOT ${DELETED}) > 0`;
  const isInCopy = copies.map(
    (copy) =>
      `${keyAsText(live)} IN (SELECT ${keyAsText(copy)} ${ownRows(copy)} AND ${copy.hasValues}
         AND ${keyAsText(copy)} IN (SELECT ${keyAsText(live)} ${tombstones}))`,
  );
  const hasValues = [hasRow, ...isInCopy, `countIf(${keepsTooMuch(live, settledBelow) ?? '0'}) > 0`];
  // A full copy renews the tombstone of a flagged document in every run, as it renewed its row until then. So there the
  // last row tells when the document was deleted, and a document whose rows are merged away is due at once.
  const deletion = live.holder.target.request.isIncremental
    ? `minIf(${VERSION}, ${DELETED} AND ${VERSION} >= _tidemark_row)`
    : 'max(_tidemark_row)';
  const columns = identifierList([...live.identity.key, ...placingColumns(live), VERSION, DELETED]);
  const rows = `SELECT ${columns}, max(if(${DELETED}, 0, ${VERSION})) OVER (PARTITION BY ${live.key}) AS _tidemark_row
    ${ownRows(live)} AND (${live.key}) IN (SELECT ${live.key} ${tombstones})`;
  return `FROM (${rows}) GROUP BY ${live.key}
    HAVING ${newest(DELETED)} > ${newest(`NOT ${DELETED}`)} AND ${deletion} < ${below} AND (${hasValues.join(' OR ')})`;
}

/** See `Eraser.findDeleted`. `live` is the table in use, and must have tombstones and versions. */
export async function* findDeletedKeys(
  live: KeyedTable,
  copies: readonly KeyedTable[],
  request: Omit<EraseRequest, 'keys'>,
): AsyncGenerator<Batch> {
  const { table, target } = live.holder;
  const columns = target.keyColumns(table.columns);
  const typed = columns.map((column) => target.typedFieldOf(column));
  const key = { columns: [], fields: target.stream.key, types: target.keyTypes, typed };

  for (const slice of await planSlices(target.server, `${ownRows(live)} AND ${DELETED}`, live.key)) {
    // Each batch has a query of its own. An open query would keep the replaced parts on the disk.
    for (let isFull = true, last = ''; isFull;) {
      const query = `SELECT ${live.storedForm} AS _tidemark_form, ${columns.map(keyText).join(', ')}
        ${deletedDocuments(live, copies, request, slice)} AND _tidemark_form > ${literal(last)}
        ORDER BY _tidemark_form LIMIT ${KEYS_PER_BATCH}`;
      const keys: Buffer[] = [];
      let documents = 0;
      for await (const rows of readInChunks<(string | null)[]>(target.server, query)) {
        const guesses = rows.flatMap(([form, ...texts]) =>
          guessKeys(key, texts).map((guess) => ({ form, guess })),
        );
        // A wrong guess, such as "1" for 1, may be the key of another document.
        const forms = await live.selectForEach(Batch.from(guesses.map(({ guess }) => guess)), [
          live.storedForm,
        ]);
        keys.push(
          ...guesses.filter(({ form }, index) => form === forms[index]![0]).map(({ guess }) => guess),
        );
        documents += rows.length;
        last = rows.at(-1)![0]!;
      }
      if (keys.length > 0) yield Batch.from(keys);
      isFull = documents === KEYS_PER_BATCH;
    }
  }
}
