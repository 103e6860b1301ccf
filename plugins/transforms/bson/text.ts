import type { Field } from '../../../src/plugin/index.js';
import { BsonView } from '../../common/bson/view.js';
import { jsonText } from '../../common/bson/extended-json.js';
import type { TimeOptions } from '../../common/time/times.js';
import { textOf } from '../../common/bson/value-text.js';
import { decode, isContainer, type Raw } from './raw.js';

/** A value as writers spell it. Null is empty. */
export function rawText(value: Raw, field?: Field, options?: TimeOptions): string {
  const plain = isContainer(value) ? undefined : decode(value);
  const isJson = isContainer(value) || (plain instanceof Date && Number.isNaN(plain.getTime()));
  return isJson ? jsonText(new BsonView(value.bytes), value.type, 0) : (textOf(plain, field, options) ?? '');
}
