// Different keys can be stored as the same value: 1 and "1", or "1" and "1.0". Their documents would become one row,
// so a key column takes only one of them.
import { isIPv6, SocketAddress } from 'node:net';
import { Type, TYPE_ALIASES } from '../../../common/bson/view.js';
import { ConversionError } from '../../../common/convert/loss.js';
import type { ColumnType } from '../../sql/types.js';
import { KEY_TYPE } from '../../sql/column-names.js';
import type { KeyClashGuard } from '../layout.js';
import type { Encode } from './encode.js';

/** How keys of other types look as text. */
const LOOKALIKES: Record<string, RegExp> = {
  number: /^\s*([+-]?\.?\d[\d.]*(e[+-]?\d+)?|NaN|-?Infinity)\s*$/i,
  objectId: /^[0-9a-f]{24}$/,
  null: /^null$/,
  bool: /^(true|false)$/,
  date: /^\d{4}-\d\d-\d\dT/,
  binData: /^([0-9a-f-]{36}$|\{"\$binary")/,
  object: /^\{/,
  timestamp: /^\{"\$timestamp"/,
};

interface Spelling {
  test(text: string): boolean;
  /** Completes "it must be written". */
  how: string;
}

const matching = (pattern: RegExp, how: string): Spelling => ({ test: (text) => pattern.test(text), how });

const NUMBER = matching(
  /^(?!-0$)-?(0|[1-9]\d*)(\.\d*[1-9])?$/,
  'in plain digits, with no spare zero or sign',
);

/** A Float32 takes both its exact value and its shortest text, which are the same up to six digits. */
const FLOAT32 = matching(/^(0|-?[1-9]\d{0,5})$/, 'as an integer of at most six digits');

/** The one way to write each value of a type as text. The encoders of the types that are not listed take no other. */
const SPELLINGS: Partial<Record<ColumnType['kind'], Spelling>> = {
  integer: NUMBER,
  decimal: NUMBER,
  float: NUMBER,
  bool: matching(/^(true|false)$/, 'as true or false'),
  uuid: matching(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/, 'in lower case, with hyphens'),
  date: matching(/^\d{4}-\d\d-\d\d$/, 'like 2026-01-31'),
  dateTime: matching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}(\d*[1-9])?Z$/, 'like 2026-01-31T12:00:00.000Z'),
  fixedString: { test: (text) => !text.endsWith('\0'), how: 'with no zero byte at its end' },
  ipv6: {
    test: (address) => isIPv6(address) && new SocketAddress({ address, family: 'ipv6' }).address === address,
    how: 'in its shortest form, in lower case',
  },
};

/** A key that fits its column's type, but could clash with another key there. */
export class KeyClashError extends ConversionError {}

/** Rejects a key that could be stored as the same value as another. `column` is the type without Nullable. */
export function withKeyGuard(encode: Encode, guard: KeyClashGuard, column: ColumnType): Encode {
  const { types, isToldApart, takesAnyType = false } = guard;
  const accepted = new Uint8Array(256);
  for (const [type, alias] of Object.entries(TYPE_ALIASES))
    accepted[Number(type)] = Number(takesAnyType || types.length === 0 || types.includes(alias));
  const otherTypes = isToldApart ? [] : types.filter((alias) => alias in LOOKALIKES);
  const spelling = column.kind === 'float' && column.size === 4 ? FLOAT32 : SPELLINGS[column.kind];

  return (out, source, type, at) => {
    if (!accepted[type]) {
      throw new KeyClashError(
        `the keys were of type ${types.join(' and ')} when the run began, and it could clash with one; run again`,
      );
    }
    if (type === Type.String && (otherTypes.length > 0 || spelling)) {
      const text = source.string(at);
      const otherType = otherTypes.find((alias) => LOOKALIKES[alias]!.test(text));
      if (otherType) {
        throw new KeyClashError(
          `it could clash with the ${otherType} key ${text}; add a String column ${KEY_TYPE} to the table's sorting key`,
        );
      }
      if (spelling && !spelling.test(text)) {
        throw new KeyClashError(
          `a key must be written ${spelling.how}, or it could clash with another spelling; make the column a String`,
        );
      }
    }
    encode(out, source, type, at);
  };
}
