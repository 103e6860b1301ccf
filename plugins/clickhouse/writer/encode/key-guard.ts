import { Type, TYPE_ALIASES } from '../../../common/bson/view.js';
import { ConversionError } from '../../../common/convert/loss.js';
import type { ColumnType } from '../../sql/types.js';
import type { KeyGuard } from '../layout.js';
import { KEY_TYPE } from '../column-names.js';
import { canonicalSpelling } from './values/canonical.js';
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

/** A key that fits its column's type, but could clash with another key there. */
export class KeyMisfit extends ConversionError {}

/** Refuses a key that could be stored as the same value as another: 1 and "1" must never become one row. */
export function guarded(
  encode: Encode,
  { types, isToldApart, takesAnyType = false }: KeyGuard,
  column: ColumnType,
): Encode {
  const accepted = new Uint8Array(256);
  for (const [type, alias] of Object.entries(TYPE_ALIASES))
    accepted[Number(type)] = Number(takesAnyType || types.length === 0 || types.includes(alias));
  const rivals = isToldApart ? [] : types.filter((alias) => alias in LOOKALIKES);
  const spelling = canonicalSpelling(column);

  return (out, source, type, at) => {
    if (!accepted[type]) {
      throw new KeyMisfit(
        `the keys were of type ${types.join(' and ')} when the run began, and it could clash with one; run again`,
      );
    }
    if (type === Type.String && (rivals.length > 0 || spelling)) {
      const text = source.string(at);
      const rival = rivals.find((alias) => LOOKALIKES[alias]!.test(text));
      if (rival) {
        throw new KeyMisfit(
          `it could clash with the ${rival} key ${text}; add a String column ${KEY_TYPE} to the table's sorting key`,
        );
      }
      if (spelling && !spelling.test(text)) {
        throw new KeyMisfit(
          `a key must be written ${spelling.how}, or it could clash with another spelling; make the column a String`,
        );
      }
    }
    encode(out, source, type, at);
  };
}
