import type { Batch } from '../../src/plugin/index.js';
import { BsonView, encodePath, Type, Walker } from '../common/bson/view.js';
import { jsonText } from '../common/bson/extended-json.js';
import { formatDecimal } from '../common/bson/decimal.js';

/** How applications say "not deleted". */
const NOT_DELETED = /^(|-?0(\.0*)?|false|f|no|n|null|\[\]|\{\})$/i;

function flagText({ source, type, at }: Walker): string {
  if (type === Type.String) return source.string(at);
  if (type === Type.Decimal128) return formatDecimal(source, at);
  // The zero date is what some languages store for a time that is not set.
  if (type === Type.Date && source.int64(at) <= 0) return '';
  return type === Type.Undefined ? 'null' : jsonText(source, type, at).replace(/\.0$/, '');
}

/**
 * Marks a document as deleted if its `field` has a value in `equals`. Without `equals`, any value counts that is not in
 * `NOT_DELETED`.
 */
export function softDeletes(field: string, equals?: readonly string[]): (batch: Batch) => Batch {
  const path = encodePath(...field.split('.'));
  const meansDeleted = (text: string): boolean => (equals ? equals.includes(text) : !NOT_DELETED.test(text));
  return (batch) => {
    const walker = new Walker(new BsonView(batch.bytes));
    return batch.deleting((row) => walker.find(batch.offsets[row]!, path) && meansDeleted(flagText(walker)));
  };
}
