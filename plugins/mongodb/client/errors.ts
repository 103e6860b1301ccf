import { MongoError, MongoNetworkError, MongoServerError, MongoServerSelectionError } from 'mongodb';
import { SyncError } from '../../../src/plugin/index.js';
import { withheldAnswer } from '../../common/connection/errors.js';

export const CODE = {
  badValue: 2,
  unauthorized: 13,
  authenticationFailed: 18,
  namespaceNotFound: 26,
  namespaceExists: 48,
  tokenNotFound: 280,
  historyLost: 286,
  noQueryPlan: 291,
  duplicateKey: 11000,
};

const TRANSIENT_CODES = new Set([
  ...[6, 7, 83, 89, 202, 317, 384, 407, 9001, 91331], // the network between the servers
  ...[90, 91, 133, 134, 189, 10107, 11600, 11602, 13435, 13436, 10045600], // shutdown, failover, upgrade
  ...[43, 136, 175, 237, 239, 246, 11601], // the cursor or its snapshot was lost or killed
  ...[63, 82, 150, 234, 249, 406, 453, 13388], // chunks moved
  ...[24, 46, 50, 112, 262, 365, 402, 433, 449, 450, 462], // too busy
  ...[64], // a majority did not confirm a write in time
]);

const TRANSIENT_LABELS = ['RetryableError', 'RetryableWriteError', 'ResumableChangeStreamError'];

const TRANSIENT_NAMES =
  /^(MongoPoolClearedError|PoolClearedOnNetworkError|Mongo(WaitQueueTimeout|ServerClosed|OperationTimeout|TopologyClosed)Error)$/;

/** The driver lets these through as they are, when it writes to a socket that has just been closed. */
const SOCKET_CODES =
  /^(EPIPE|ECONN\w+|ETIMEDOUT|E(HOST|NET)UNREACH|ERR_SOCKET_CLOSED|ERR_STREAM_(DESTROYED|WRITE_AFTER_END))$/;

export function hasCode(error: unknown, code: number): boolean {
  const cause = error instanceof SyncError ? error.cause : error;
  return cause instanceof MongoServerError && Number(cause.code) === code;
}

export function isTransientCode(code: number): boolean {
  return TRANSIENT_CODES.has(code);
}

const ERROR_NAMES: Record<number, string> = {
  66: 'ImmutableField',
  121: 'DocumentValidationFailure',
  241: 'ConversionFailure',
  11000: 'DuplicateKey',
};

export function errorName(code: number, name = ERROR_NAMES[code]): string {
  return name === undefined ? String(code) : `${code} (${name})`;
}

/** How the server introduces an error that it met on a document, such as in the expression of a view or a filter. */
const DURING_EXECUTION = /executor error|^E11000 /i;

/** An outage is never about a document, even if it interrupts a query. */
export function answerText(address: string, code: number, message: string, name?: string): string {
  const server = `MongoDB at ${address}`;
  const mayQuoteDocument = code in ERROR_NAMES || (DURING_EXECUTION.test(message) && !isTransientCode(code));
  if (!mayQuoteDocument) return `${server} answered: ${message}`;
  return `${withheldAnswer(server, errorName(code, name))} Look for it in the server's log.`;
}

export type Role = 'reader' | 'writer';

export function classify(error: unknown, address: string, role: Role = 'reader'): SyncError {
  if (error instanceof SyncError) return error;
  const { message, name, syscall } = error as NodeJS.ErrnoException;
  const as = (kind: SyncError['kind'], text: string, fix?: string): SyncError =>
    new SyncError(kind, `${text.replace(/\.$/, '')}.`, { fix, cause: error });

  if (error instanceof MongoServerError) {
    const answer = answerText(address, Number(error.code), message, error.codeName);
    if (Number(error.code) === CODE.authenticationFailed || /bad auth/.test(message)) {
      return as(
        'refused',
        `MongoDB at ${address} refused the user name or password`,
        "Check both, and the URL's authSource (often ?authSource=admin).",
      );
    }
    if (Number(error.code) === CODE.unauthorized) {
      return as(
        'refused',
        answer.replace(/ to execute command .*/s, ''),
        `Give the credentials of a user who has the \`${role === 'reader' ? 'read' : 'readWrite'}\` role on the database.`,
      );
    }
    const transient =
      isTransientCode(Number(error.code)) || TRANSIENT_LABELS.some((label) => error.hasErrorLabel(label));
    return as(transient ? 'transient' : 'permanent', answer);
  }
  if (syscall === 'open') {
    return as(
      'refused',
      `Cannot read a file that the MongoDB URL names: ${message}`,
      'A relative path starts at the job file.',
    );
  }
  if (/certificate/i.test(message)) {
    return as(
      'refused',
      `TLS to MongoDB at ${address} failed: ${message}`,
      "Name the server's certificate authority in the URL, with tlsCAFile=FILE.",
    );
  }
  const unreachable =
    error instanceof MongoNetworkError ||
    error instanceof MongoServerSelectionError ||
    syscall?.startsWith('query') ||
    SOCKET_CODES.test(String((error as NodeJS.ErrnoException).code));
  if (unreachable || TRANSIENT_NAMES.test(name)) {
    return as(
      'transient',
      `Cannot reach MongoDB at ${address}: ${message}`,
      "Check that it is running, and the URL's host, port and tls setting.",
    );
  }
  if (
    error instanceof MongoError &&
    /^Mongo(Parse|API|InvalidArgument|MissingCredentials|Compatibility|MissingDependency)Error$/.test(name)
  ) {
    return as(
      'refused',
      `Cannot connect to MongoDB at ${address}: ${message}`,
      `Check \`${role}.url\`. The server must be MongoDB 4.4.2 or later.`,
    );
  }
  return as(
    'permanent',
    `${role === 'reader' ? 'Reading from' : 'Writing to'} MongoDB at ${address} failed: ${message}`,
  );
}
