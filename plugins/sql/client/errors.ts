import { closestMatch, formatList, SyncError, truncate } from '../../../src/plugin/index.js';
import { withheldAnswer } from '../../common/connection/errors.js';
import type { Dialect, Role } from '../dialect.js';
import { tlsFix } from './tls.js';

/** On one line, and without a full stop. */
export function wordsOf(text: string): string {
  return truncate(text.replace(/\s+/g, ' ').trim().replace(/\.$/, ''), 300);
}

/** The fix for a name that is not among `names`. */
export function suggestion(name: string, names: string[]): string {
  const guess = closestMatch(name, names);
  return guess ? `Did you mean ${guess}?` : `It has: ${formatList(names) || 'none that this user may read'}.`;
}

export function classify(error: unknown, dialect: Dialect, address: string, role: Role): SyncError {
  if (error instanceof SyncError) return error;
  const as = (kind: SyncError['kind'], text: string, fix?: string): SyncError =>
    new SyncError(kind, `${text}.`, { fix, cause: error });
  const { message, code = '' } = error as NodeJS.ErrnoException;
  const words = wordsOf(message || code);
  const server = `${dialect.title} at ${address}`;
  const answer = `${server} answered: ${words}`;

  // A writer meets a read-only server during a failover, and its next connection may find the new primary.
  const fault = dialect.faultOf(error);
  switch (fault === 'readOnly' ? (role === 'writer' ? 'outage' : 'job') : fault) {
    case undefined:
      if (code === 'PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED')
        return as(
          'refused',
          `${server} takes this user's password only over TLS`,
          'Remove `sslmode=disable` from the URL, or `useSSL=false` from a JDBC URL.',
        );
      if (code !== 'ECONNRESET' && /certificate|altnames|SSL|TLS|secure connection/.test(message))
        return as('refused', `TLS to ${server} failed: ${words}`, tlsFix(error as Error));
      return as(
        'transient',
        `Cannot reach ${server}: ${words}`,
        "Check that it is running, and the URL's host and port.",
      );
    case 'login':
      return as(
        'refused',
        `${server} refused the login: ${words}`,
        'Check the user name and the password, in `url` or beside it.',
      );
    case 'job':
      return as(
        'refused',
        answer,
        "Check the job's names and SQL, that the database exists, and the user's rights.",
      );
    case 'outage':
      return as('transient', answer, 'Run again when it has recovered. The run continues where it stopped.');
    case 'row':
      return new SyncError('permanent', withheldAnswer(server, dialect.blame(error).code), {
        fix: "Check the job's SQL, and the table's constraints and triggers. To see the message, run the statement by hand.",
        cause: error,
      });
    default:
      return as('permanent', answer);
  }
}

export function isAboutRows(error: unknown, dialect: Dialect): error is SyncError {
  return error instanceof SyncError && error.cause !== undefined && dialect.faultOf(error.cause) === 'row';
}
