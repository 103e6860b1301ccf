// Reads the keys in a file as people save it: one on each line, or a JSON array.
import { SyncError } from '../../plugin/errors.js';
import { decodeText } from '../../plugin/helpers/decode.js';
import { keepingLongIntegers, type TypedKey } from './typed-key.js';

/** The heading that mongoexport and spreadsheets put above a column of keys. */
const HEADING = /^("?)(_id|id|key)\1$/i;

/** A first line with a further column: a heading or a quoted text, and then a separator. */
const SEVERAL_COLUMNS = /^(_id|id|key|"[^"]*")\s*[,;\t]/i;

function parseArray(text: string, name: string): TypedKey[] {
  try {
    const items = JSON.parse(keepingLongIntegers(text)) as unknown[];
    return items.map((item, index) => ({ text: JSON.stringify(item), place: `${name}, item ${index + 1}` }));
  } catch {
    throw SyncError.refused(
      `${name} starts with [, but is no valid JSON array.`,
      'Correct it, or put one key on each line.',
    );
  }
}

export function parseKeyFile(bytes: Uint8Array, name: string): TypedKey[] {
  const text = decodeText(bytes, name);
  if (text.trimStart().startsWith('[')) return parseArray(text, name);
  const keys = text
    .split(/\r\n?|\n/)
    .map((line, index) => ({ text: line.trim(), place: `${name}:${index + 1}` }))
    .filter((key) => key.text !== '');
  if (SEVERAL_COLUMNS.test(keys[0]?.text ?? ''))
    throw SyncError.refused(
      `${keys[0]!.place} has several columns.`,
      'Keep only the column of the keys. Nothing was erased.',
    );
  return keys.length > 1 && HEADING.test(keys[0]!.text) ? keys.slice(1) : keys;
}
