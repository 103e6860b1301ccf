import type { Fault, RowFault } from '../dialect.js';

interface ServerError extends Error {
  errno?: number;
  code?: string;
  sqlState?: string;
}

const OUTAGES = [
  ...[1040, 1135, 1203, 1205, 1226, 1637, 3024], // too busy: connections, threads, locks, time
  ...[1021, 1037, 1038, 1041, 1114], // out of disk or memory
  ...[1053, 1290, 1317, 1836, 1927, 3032, 3169, 4031], // stopping, offline, killed, or read-only during a failover
  1412, // the table was altered meanwhile
];
/** A missing value, text in another charset, no partition, a failed CHECK. */
const ROW_FAULTS = [1265, 1364, 1366, 1526, 3819, 3854, 3988, 4025];
const ROW_TOO_LARGE = 1118;
/** A host that may not connect, an expired password, a locked account. */
const BARRED = [1130, 1820, 1862, 3118];
/** An unknown user is asked to log in by a plugin chosen at random, which may be turned off. */
const NO_SUCH_PLUGIN = 1524;
/** The error that the guard in an upsert raises. See `insert`. */
const SUBQUERY_ROWS = 1242;

export function classifyFault(error: unknown): Fault | undefined {
  const { errno = 0, sqlState } = error as ServerError;
  if (sqlState === undefined) return undefined;
  // The classes are the connection, and a transaction that was rolled back, as after a deadlock.
  if (OUTAGES.includes(errno) || /^(08|40)/.test(sqlState)) return 'outage';
  if ([...ROW_FAULTS, ROW_TOO_LARGE, SUBQUERY_ROWS].includes(errno) || /^(22|23|45)/.test(sqlState))
    return 'row';
  if (sqlState.startsWith('28') || [...BARRED, NO_SUCH_PLUGIN].includes(errno)) return 'login';
  return /^(42|3D|25)/.test(sqlState) ? 'job' : 'other';
}

export function describeRowFault(error: unknown): RowFault {
  const { errno, code = 'no name', message } = error as ServerError;
  if (errno === SUBQUERY_ROWS) {
    const reason =
      'A row with another key has its value in a unique index, or one that the collation takes for equal';
    return { column: undefined, reason, code: 'of a duplicate key' };
  }
  const column = /(?:column|field) '(.+?)'/i.exec(message)?.[1];
  return { column, reason: message.replace(/ at row \d+$/, ''), code: `${errno!} (${code})` };
}
