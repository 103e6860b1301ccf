import type { BsonView, Type } from '../../../common/bson/view.js';
import { DONE, ConversionError } from '../../../common/convert/loss.js';
import type { Output } from '../../../common/bson/output.js';
import type { Conversion } from '../layout.js';

/** Appends one BSON value as RowBinary, or throws a Misfit. The server checks no ranges, so these must. */
export type Encode = (out: Output, source: BsonView, type: Type, at: number) => void;

export const wrongType = (): ConversionError => new ConversionError('it is of another type');

/** What one column's encoders may do, and where they say what they did. */
export interface Rules extends Conversion {
  wideDates: boolean;
  count(what: string): void;
  /** What has been noted of the row so far. Shorten it to take notes back. */
  noted: string[];
  /** Sends the column's whole value to `_extra` as well, and counts that. Absent if there is no such column. */
  keepOriginal?: () => void;
}

/** What a missing value is counted as, where its column or item has neither NULL nor a DEFAULT to say so. */
export const MISSING_AS_DEFAULT = 'missing, stored as the default';

/** Under the `null` policy, writes `instead` for a value that does not fit. */
export function orElse(encode: Encode, instead: (out: Output) => void, rules: Rules): Encode {
  if (!rules.onLoss.includes('null')) return encode;
  return (out, source, type, at) => {
    const start = out.length;
    const noted = rules.noted.length;
    try {
      encode(out, source, type, at);
    } catch (error) {
      if (!(error instanceof ConversionError)) throw error;
      rules.noted.length = noted;
      rules.count(DONE.null);
      out.length = start;
      instead(out);
    }
  };
}
