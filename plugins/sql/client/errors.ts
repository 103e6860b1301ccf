// Turns the errors of a SQL server and its driver into `SyncError`s.
import { SyncError } from '../../../src/plugin/index.js';
import { causedBy, oneLine, OUTAGE_FIX, type Role, withheldAnswer } from '../../common/connection/errors.js';
import type { Dialect } from '../dialect.js';

export function lacksTls(error: unknown): boolean {
  return /does not support (SSL|secure)/.test(SyncError.from(error).message);
}

/** What to do about a TLS handshake that failed. */
function tlsFix(error: Error): string {
  if (lacksTls(error))
    return 'Turn TLS on at the server. To connect without encryption, end the URL with `?sslmode=disable`.';
  if (/altnames|does not match/.test(error.message))
    return 'Use a host name that the certificate has. To verify only its authority, end the URL with `?sslmode=verify-ca`.';
  return "Name the server's certificate authority in `tls.ca`. To encrypt without verifying the server, end the URL with `?sslmode=require`.";
}

/** Classifies an error that is not an answer of the server. */
function classifyNetworkError(error: NodeJS.ErrnoException, server: string): SyncError {
  const fail = causedBy(error);
  const { message, code = '' } = error;
  const reason = oneLine(message || code);
  if (code === 'PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED') {
    const fix = 'Remove `sslmode=disable` from the URL, or `useSSL=false` from a JDBC URL.';
    return fail('refused', `${server} takes this user's password only over TLS`, fix);
  }
  if (code !== 'ECONNRESET' && /certificate|altnames|SSL|TLS|secure connection/.test(message))
    return fail('refused', `TLS to ${server} failed: ${reason}`, tlsFix(error));
  const fix = "Check that it is running, and the URL's host and port.";
  return fail('transient', `Cannot reach ${server}: ${reason}`, fix);
}

export function classify(error: unknown, dialect: Dialect, address: string, role: Role): SyncError {
  if (error instanceof SyncError) return error;
  const server = `${dialect.title} at ${address}`;
  let fault = dialect.classifyFault(error);
  if (fault === undefined) return classifyNetworkError(error as Error, server);
  // A writer meets a read-only server during a failover, and its next connection may find the new primary.
  if (fault === 'readOnly') fault = role === 'writer' ? 'outage' : 'job';

  const fail = causedBy(error);
  const { message, code = '' } = error as NodeJS.ErrnoException;
  const reason = oneLine(message || code);
  const answer = `${server} answered: ${reason}`;
  switch (fault) {
    case 'login': {
      const fix = 'Check the user name and the password, in `url` or beside it.';
      return fail('refused', `${server} refused the login: ${reason}`, fix);
    }
    case 'job': {
      const fix = "Check the job's names and SQL, that the database exists, and the user's rights.";
      return fail('refused', answer, fix);
    }
    case 'row': {
      const fix =
        "Check the job's SQL, and the table's constraints and triggers. To see the message, run the statement by hand.";
      return fail('permanent', withheldAnswer(server, dialect.describeRowFault(error).code), fix);
    }
    case 'outage':
      return fail('transient', answer, OUTAGE_FIX);
    case 'other':
      return fail('permanent', answer);
  }
}

export function isAboutRows(error: unknown, dialect: Dialect): error is SyncError {
  return (
    error instanceof SyncError && error.cause !== undefined && dialect.classifyFault(error.cause) === 'row'
  );
}
