import type { Database } from 'better-sqlite3';
import type { Json } from '../../src/plugin/index.js';

export function readNote(database: Database, job: string, name: string): Json {
  const text = database
    .prepare<[string, string], string>(
      'SELECT value FROM notes WHERE job = ? AND name = ? AND json_valid(value)',
    )
    .pluck()
    .get(job, name);
  return JSON.parse(text ?? 'null') as Json;
}

export function updateNote(
  database: Database,
  job: string,
  name: string,
  change: (value: Json) => Json,
): void {
  database
    .transaction(() => {
      const value = change(readNote(database, job, name));
      if (value === null) database.prepare('DELETE FROM notes WHERE job = ? AND name = ?').run(job, name);
      else database.prepare('REPLACE INTO notes VALUES (?, ?, ?)').run(job, name, JSON.stringify(value));
    })
    .immediate();
}
