// The tables of the state file, and how an older file is brought up to date.

/** Marks a SQLite file as ours: "Tide". */
export const APPLICATION_ID = 0x54696465;

/** The format of the first release. */
export const OLDEST_FORMAT = 3;

/** Every new file starts with these tables and then takes all migrations, so it ends with the same schema as an old one. */
export const OLDEST_SCHEMA = `CREATE TABLE revisions (
     job TEXT NOT NULL, node TEXT NOT NULL, stream TEXT NOT NULL,
     number INTEGER NOT NULL, time INTEGER NOT NULL, reason TEXT NOT NULL,
     state TEXT NOT NULL, checksum TEXT NOT NULL,
     PRIMARY KEY (job, number)
   );
   CREATE INDEX revisions_by_stream ON revisions (job, node, stream, number, reason, time);
   CREATE TABLE generations (
     job TEXT NOT NULL, node TEXT NOT NULL, stream TEXT NOT NULL, generation INTEGER NOT NULL,
     PRIMARY KEY (job, node, stream)
   );
   CREATE TABLE fingerprints (
     job TEXT NOT NULL, node TEXT NOT NULL, stream TEXT NOT NULL, checksum TEXT NOT NULL, data BLOB NOT NULL,
     PRIMARY KEY (job, node, stream)
   );
   CREATE TABLE rejects (
     job TEXT NOT NULL, node TEXT NOT NULL, stream TEXT NOT NULL, key TEXT NOT NULL,
     status TEXT NOT NULL, field TEXT, reason TEXT NOT NULL, run INTEGER, time INTEGER NOT NULL,
     digest TEXT NOT NULL, document BLOB NOT NULL,
     PRIMARY KEY (job, node, stream, key)
   );
   CREATE TABLE runs (
     id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT NOT NULL, started_at INTEGER NOT NULL, summary TEXT
   );
   CREATE INDEX runs_by_job ON runs (job, id);
   CREATE TABLE locks (
     job TEXT PRIMARY KEY, token TEXT NOT NULL, pid INTEGER NOT NULL, host TEXT NOT NULL,
     since INTEGER NOT NULL, expires INTEGER NOT NULL
   );
   CREATE TABLE notes (job TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (job, name));
   CREATE TABLE areas (
     id INTEGER PRIMARY KEY, job TEXT NOT NULL, node TEXT NOT NULL, stream TEXT NOT NULL, owner TEXT NOT NULL,
     bytes INTEGER NOT NULL DEFAULT 0,
     UNIQUE (job, node, stream, owner)
   );
   CREATE TABLE area_entries (
     area INTEGER NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, expires INTEGER,
     PRIMARY KEY (area, key)
   ) WITHOUT ROWID;
   CREATE INDEX area_entries_by_expiry ON area_entries (area, expires) WHERE expires IS NOT NULL;`;

/** Each migration raises the format by one. Never edit one that was released. */
export const MIGRATIONS: readonly string[] = [
  // `rejects` is rebuilt to keep `document` last, because SQLite reads the whole document to reach a later column.
  `ALTER TABLE rejects RENAME TO old_rejects;
   CREATE TABLE rejects (
     job TEXT NOT NULL, node TEXT NOT NULL, stream TEXT NOT NULL, key TEXT NOT NULL,
     status TEXT NOT NULL, field TEXT, reason TEXT NOT NULL, summary TEXT, run INTEGER, time INTEGER NOT NULL,
     digest TEXT NOT NULL, document BLOB NOT NULL,
     PRIMARY KEY (job, node, stream, key)
   );
   INSERT INTO rejects
     SELECT job, node, stream, key, status, field, reason, NULL, run, time, digest, document
     FROM old_rejects ORDER BY rowid;
   DROP TABLE old_rejects;

   UPDATE runs SET summary = without_quoted_values(summary) WHERE json_valid(summary);
   UPDATE notes SET value = without_quoted_values(value) WHERE name = 'ticks' AND json_valid(value);

   CREATE TABLE erasure (removed INTEGER NOT NULL, vacuumed INTEGER NOT NULL, truncated INTEGER NOT NULL);
   INSERT INTO erasure SELECT EXISTS (SELECT 1 FROM revisions UNION ALL SELECT 1 FROM runs), 0, 0;
   CREATE TRIGGER reject_deleted AFTER DELETE ON rejects
     BEGIN UPDATE erasure SET removed = removed + 1; END;
   CREATE TRIGGER reject_replaced BEFORE INSERT ON rejects
     WHEN EXISTS (
       SELECT 1 FROM rejects
       WHERE (job, node, stream, key) = (new.job, new.node, new.stream, new.key)
         AND (document, reason) != (new.document, new.reason))
     BEGIN UPDATE erasure SET removed = removed + 1; END;`,
];

export const FORMAT = OLDEST_FORMAT + MIGRATIONS.length;

/** In format 3, a run's errors and warnings could quote a document's values, always after one of these phrases. */
const BEFORE_VALUES = new RegExp(
  [
    'rejected(?:, over the error limit| within the error limit| again)[^:]*(?=:)',
    'to find it by was rejected',
    'takes too few of the rows',
    'refused to delete from',
    'answered(?=:)',
    'ALTER failed',
    'have the key',
    'set the key',
    'The changed document',
    'The cursor value',
  ].join('|'),
);

function cutOff(message: string): string {
  const found = BEFORE_VALUES.exec(message);
  if (!found) return message;
  const kept = message.slice(0, found.index + found[0].length);
  return `${kept} … (An upgrade removed the rest, because it could quote a document.)`;
}

/** Cuts those values off in the JSON of a run's summary or of the scheduler's ticks, for the migration to format 4. */
export function withoutQuotedValues(json: string): string {
  return JSON.stringify(JSON.parse(json), (name, value: unknown) => {
    if (name === 'error' && typeof value === 'string') return cutOff(value);
    return name === 'warnings' && Array.isArray(value) ? value.map(String).map(cutOff) : value;
  });
}
