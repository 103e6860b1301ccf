import pg from 'pg';
import type { Fault, RowFault } from '../dialect.js';

/** Patterns for the SQLSTATE. The first that matches decides. */
const FAULTS: [RegExp, Fault][] = [
  // The connection, a deadlock, resources, a lock, a shutdown or timeout, the disk.
  [/^(08|40|53|55P03|57|58|25P0[34])/, 'outage'],
  // A key twice in one upsert, a value, a constraint, a view's check, a size, a trigger's exception.
  [/^(21|22|23|44|54000|P0001)/, 'row'],
  [/^28/, 'login'],
  [/^25006/, 'readOnly'],
  [/^(42|3D|3F|0A)/, 'job'],
];

export function classifyFault(error: unknown): Fault | undefined {
  if (!(error instanceof pg.DatabaseError))
    return /^SASL/.test((error as Error).message) ? 'login' : undefined;
  return FAULTS.find(([pattern]) => pattern.test(error.code ?? ''))?.[1] ?? 'other';
}

/** The names of the commonest errors that a row can cause, as in PostgreSQL's manual. */
const ERROR_NAMES: Record<string, string> = {
  '22001': 'string_data_right_truncation',
  '22003': 'numeric_value_out_of_range',
  '22007': 'invalid_datetime_format',
  '22012': 'division_by_zero',
  '22P02': 'invalid_text_representation',
  '23502': 'not_null_violation',
  '23503': 'foreign_key_violation',
  '23505': 'unique_violation',
  '23514': 'check_violation',
  P0001: 'raise_exception',
};

export function describeRowFault(error: unknown): RowFault {
  const { code = '', column, constraint, detail, message } = error as pg.DatabaseError;
  const names = [ERROR_NAMES[code], constraint].filter(Boolean).join(' of ');
  const keyColumn = /^Key \("?([^,]+?)"?\)=/.exec(detail ?? '')?.[1];
  return { column: column ?? keyColumn, reason: message, code: names ? `${code} (${names})` : code };
}
