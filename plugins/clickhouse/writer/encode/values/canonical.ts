// Many texts parse to one number, time or address. As keys they are different documents, so only one may get in.
import { isIPv6, SocketAddress } from 'node:net';
import type { ColumnType } from '../../../sql/types.js';

export interface Spelling {
  test(text: string): boolean;
  /** Completes "it must be written". */
  how: string;
}

const matching = (pattern: RegExp, how: string): Spelling => ({ test: (text) => pattern.test(text), how });

const NUMBER = matching(
  /^(?!-0$)-?(0|[1-9]\d*)(\.\d*[1-9])?$/,
  'in plain digits, with no spare zero or sign',
);

/** The one way to write each value of the type as text. Undefined if its encoder takes no other. */
export function canonicalSpelling(type: ColumnType): Spelling | undefined {
  switch (type.kind) {
    case 'nullable':
      return canonicalSpelling(type.inner);
    case 'integer':
    case 'decimal':
      return NUMBER;
    case 'float':
      // A Float32 takes both its exact value and its shortest text, which are the same up to six digits.
      return type.size === 8
        ? NUMBER
        : matching(/^(0|-?[1-9]\d{0,5})$/, 'as an integer of at most six digits');
    case 'bool':
      return matching(/^(true|false)$/, 'as true or false');
    case 'uuid':
      return matching(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/, 'in lower case, with hyphens');
    case 'date':
      return matching(/^\d{4}-\d\d-\d\d$/, 'like 2026-01-31');
    case 'dateTime':
      return matching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}(\d*[1-9])?Z$/, 'like 2026-01-31T12:00:00.000Z');
    case 'fixedString':
      return { test: (text) => !text.endsWith('\0'), how: 'with no zero byte at its end' };
    case 'ipv6':
      return {
        test: (address) =>
          isIPv6(address) && new SocketAddress({ address, family: 'ipv6' }).address === address,
        how: 'in its shortest form, in lower case',
      };
    default:
      return undefined;
  }
}
