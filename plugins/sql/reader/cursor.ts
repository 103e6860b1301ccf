import { Decimal128, EJSON } from 'bson';
import {
  type CursorType,
  type CursorValue,
  instantFromMilliseconds,
  rank,
  SyncError,
  type Window,
} from '../../../src/plugin/index.js';
import { DECIMAL128_DIGITS } from '../../common/bson/decimal.js';
import { type RangeOperator, windowConditions } from '../../common/read/ranges.js';
import { type CursorForm, timeCursorForm } from '../../common/read/survey.js';
import { formatExact, parseExact, rescale } from '../../common/convert/exact-number.js';
import { formatSqlTime, parseIsoTime } from '../../common/time/iso-time.js';
import { sessionOffset } from '../dialect.js';
import { type Cell, toFieldType } from '../types.js';
import { decoder } from '../decode.js';
import { tryConversion } from '../convert/policy.js';
import { type SourceColumn, sortable, type Source } from './source.js';

/** The longest step by which any zone turns its clocks back, in seconds. */
const LONGEST_REPEAT = 2 * 3600;

function cursorForm({ name, type }: SourceColumn): CursorForm {
  const field = toFieldType(type);
  const time = timeCursorForm(field);
  if (time) return time;
  if (field.type === 'string') return { type: 'string' };
  const { precision = Infinity } = field;
  const isNumber =
    type.kind === 'integer' || precision <= DECIMAL128_DIGITS || (type.kind === 'float' && type.bits === 64);
  if (isNumber) return { type: 'number' };
  throw SyncError.refused(
    `The column ${name} cannot be a cursor, since it is not a time, an integer, a double, a decimal of up to 34 digits, or text.`,
    'Use another, or cast it in `columns`.',
  );
}

/** The cursor's column. It converts between the engine's cursor values and the server's values. */
export class Cursor {
  readonly column: SourceColumn;
  readonly type: CursorType;
  readonly format: string | undefined;
  /** An expression that sorts as the engine sorts the values. Text sorts by bytes, which no ordinary index does. */
  readonly sql: string;
  readonly isIndexed: boolean;

  constructor(
    private readonly source: Source,
    field: string,
  ) {
    this.column = source.columnsNamed([field])[0]!;
    ({ type: this.type, format: this.format } = cursorForm(this.column));
    const isText = this.column.type.kind === 'text';
    this.sql = isText ? source.dialect.bytewise(this.column.sql) : sortable(this.column);
    this.isIndexed = !isText && source.isIndexed(field);
  }

  within(window: Window): string[] {
    return windowConditions(window, (operator, value) => this.compare(operator, value));
  }

  compare(operator: RangeOperator, value: CursorValue): string {
    const literal =
      this.type === 'number' ? this.numberLiteral(operator, value) : this.literal(operator, value);
    return `${this.sql} ${operator} ${literal}`;
  }

  /** Returns undefined for a value that cannot be a watermark, such as a zero date. */
  decode(cell: Cell): CursorValue | undefined {
    const value = tryConversion(() => decoder(this.column.type, this.source)(cell));
    if (typeof value === 'string')
      return this.type === 'string' && (!this.format || parseIsoTime(value)) ? value : undefined;
    if (value instanceof Decimal128) return { $numberDecimal: value.toString() };
    return value == null ? undefined : (EJSON.serialize(value, { relaxed: false }) as CursorValue);
  }

  private numberLiteral(operator: RangeOperator, value: CursorValue): string {
    const decimal = parseExact(String(Object.values(value)[0]));
    if (!decimal || typeof value === 'string') throw this.mismatch();
    if (this.column.type.kind !== 'integer') return formatExact(decimal);
    // A fraction would keep PostgreSQL from using the index of an integer.
    const { units: floor, isExact } = rescale(decimal, 0, 'down');
    return String(isExact || operator === '<=' || operator === '>' ? floor : floor + 1n);
  }

  private literal(operator: RangeOperator, value: CursorValue): string {
    const { dialect, clock } = this.source;
    const { type } = this.column;
    if (type.kind === 'text' || type.kind === 'date') {
      if (typeof value !== 'string') throw this.mismatch();
      return dialect.literal(value);
    }
    const time =
      typeof value === 'string'
        ? parseIsoTime(value)
        : '$date' in value && instantFromMilliseconds(Number(rank(value)));
    if (!time) throw this.mismatch();
    const at = (offset: number): string => formatSqlTime({ ...time, seconds: time.seconds + offset });
    if (type.kind === 'instant')
      return dialect.literal(at(sessionOffset(dialect, clock)) + dialect.utcSuffix);
    // After the clocks go back, later writes have earlier local times. So the start of a window uses the smaller offset.
    const ahead = operator === '>=' ? LONGEST_REPEAT : 0;
    return dialect.literal(at(Math.min(clock.offsetAt(time.seconds), clock.offsetAt(time.seconds + ahead))));
  }

  private mismatch(): SyncError {
    return SyncError.refused(
      `The watermark, or a cursor value that was given, does not fit the column ${this.column.name}.`,
      'Correct it, or start again with `sync state reset`.',
    );
  }
}
