// What the engine's checks ask about the rows of files. No server can answer that, so the files are read for it.
import { type Batch, valuesAt, valueType, type ValueType } from '../../../src/plugin/index.js';
import { formatJson } from '../../common/bson/value-text.js';

/** The keys that were seen lie in a temporary database, which moves to disk as it grows. */
export async function repeatedKey(
  batches: AsyncIterable<Batch>,
  key: readonly string[],
): Promise<string | undefined> {
  const { default: Database } = await import('better-sqlite3');
  const seen = new Database('');
  try {
    seen.exec('PRAGMA journal_mode = OFF; CREATE TABLE seen (key TEXT PRIMARY KEY) WITHOUT ROWID; BEGIN');
    const add = seen.prepare('INSERT OR IGNORE INTO seen VALUES (?)');
    for await (const batch of batches) {
      for (const row of batch.rows()) {
        const text = formatJson(key.map((field): unknown => row[field]));
        if (add.run(text).changes === 0) return text;
      }
    }
    return undefined;
  } finally {
    seen.close();
  }
}

export function typesIn(batch: Batch, field: string): ValueType[] {
  const values = [...batch.rows()].flatMap((row) => valuesAt(row, field));
  return [...new Set(values.flatMap((value) => valueType(value) ?? []))];
}
