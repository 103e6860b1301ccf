// A URL is also a valid relative path: s3://bucket/sync.db would be a file in a local folder named `s3:`.
import { SyncError } from '../errors.js';

/** A scheme has two letters or more, so C:/data is a path. Some tools reduce the // of a URL to one slash. */
const URL_START = /^\s*([a-z][\w+.:-]+:[/\\]|(file|sqlite):)/i;
/** SQLite's name for a database that is not stored. */
const IN_MEMORY = ':memory:';

/** Continues a sentence that starts with the name of a flag or an option. It quotes no value, since a URL may hold a password. */
export const NOT_LOCAL = `must be a path on this machine, and not a URL or ${IN_MEMORY}`;

export function isLocalPath(text: string): boolean {
  return !URL_START.test(text) && text.trim() !== IN_MEMORY;
}

/** `subject` is what the user set, such as `--state`. */
export function requireLocalPath(text: string, subject: string): void {
  if (!isLocalPath(text))
    throw SyncError.refused(`${subject} ${NOT_LOCAL}.`, 'Give a path on a local disk or a mounted volume.');
}
