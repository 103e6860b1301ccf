import { mapTexts } from '../job/json-tree.js';
import type { Redact } from '../job/secrets/redact.js';
import type { Json } from '../plugin/helpers/json.js';

/** Left alone, or a password such as 2026 would garble every date. */
const TIME = /^\d{4}-\d\d-\d\dT[\d:.]{8,12}Z$/;

/** A copy of plain data, with every text in it redacted. */
export function redacted<Data>(data: Data, redact: Redact): Data {
  return mapTexts(data as Json, (text) => (TIME.test(text) ? text : redact(text))) as Data;
}
