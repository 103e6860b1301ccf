import pg from 'pg';
import type { Fault } from '../common/sql/dialect.js';

/** By the start of the SQLSTATE. The first that matches holds. */
const FAULTS: [RegExp, Fault][] = [
  // The connection, a deadlock, resources, a lock, a shutdown or timeout, the disk.
  [/^(08|40|53|55P03|57|58|25P0[34])/, 'outage'],
  // A key twice in one upsert, a value, a constraint, a view's check, a size, a trigger's exception.
  [/^(21|22|23|44|54000|P0001)/, 'row'],
  [/^28/, 'login'],
  [/^25006/, 'readOnly'],
  [/^(42|3D|3F|0A)/, 'job'],
];

export function faultOf(error: unknown): Fault | undefined {
  if (!(error instanceof pg.DatabaseError))
    return /^SASL/.test((error as Error).message) ? 'login' : undefined;
  return FAULTS.find(([pattern]) => pattern.test(error.code ?? ''))?.[1] ?? 'other';
}

export function blame(error: unknown): { column: string | undefined; reason: string } {
  const { column, detail, message } = error as pg.DatabaseError;
  return { column: column ?? /^Key \("?([^,]+?)"?\)=/.exec(detail ?? '')?.[1], reason: message };
}
