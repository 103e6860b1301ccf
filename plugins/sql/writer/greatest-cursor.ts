// Finds the greatest cursor value that a table holds, for `initial: destination`.

import {
  cursorType,
  type CursorValue,
  dateCursor,
  instantToMilliseconds,
} from '../../../src/plugin/index.js';
import { timestampValue, toInstant } from '../../common/time/times.js';
import { WallClock } from '../../common/time/wall-clock.js';
import { parseIsoTime } from '../../common/time/iso-time.js';
import { toBson } from '../../common/read/cursor-value.js';
import { type CursorComparison, fetchGreatestUpTo } from '../../common/write/greatest-cursor.js';
import { convert } from '../convert/convert.js';
import type { ColumnPolicy } from '../convert/policy.js';
import { decoder, type Decoding } from '../decode.js';
import type { Feed, Layout } from './layout.js';
import type { Target } from './target.js';

/** Parses stored values into cursors of the same type as `model`. It is undefined if the column loses their order. */
function parserFor(
  { type, fromType }: Feed,
  model: CursorValue,
  decoding: Decoding,
): CursorComparison['parse'] | undefined {
  const wanted = fromType === 'timestamp' ? 'date' : cursorType(model);
  switch (type.kind) {
    case 'datetime':
    case 'instant':
      if (wanted !== 'date') return undefined;
      return (text) => {
        const instant = toInstant(decoder(type, decoding)(text) as Date | string);
        if (!instant) return undefined;
        if (typeof model !== 'string') return dateCursor(instantToMilliseconds(instant));
        const scale = /\.(\d+)/.exec(model)![1]!.length;
        return timestampValue({ ...instant, fraction: instant.fraction.slice(0, scale) }, scale) as string;
      };
    case 'integer':
    case 'decimal':
    case 'float':
      if (wanted !== 'number') return undefined;
      return (text) => {
        if (type.kind === 'float') return { $numberDouble: text };
        return /^-?\d{1,18}$/.test(text) ? { $numberLong: text } : { $numberDecimal: text };
      };
    case 'date':
      return fromType === 'date' ? (text) => (parseIsoTime(text) ? text : undefined) : undefined;
    case 'text':
      if (wanted === 'objectId') return (text) => (/^[\da-f]{24}$/.test(text) ? { $oid: text } : undefined);
      return wanted === 'string' && fromType !== 'date' ? (text) => text : undefined;
    default:
      return undefined;
  }
}

/** Returns undefined if the column's type cannot be compared with this cursor value. */
function compareToCursor(
  { dialect, options }: Target,
  feed: Feed,
  cursor: CursorValue,
): CursorComparison | undefined {
  const { type, name, fromType: from } = feed;
  const clock = new WallClock(options.timezone);
  const parse = parserFor(feed, cursor, { dialect, clock });
  if (!parse) return undefined;
  const policy: ColumnPolicy = { dialect, clock, from, onLoss: ['round', 'clamp'], count: () => undefined };
  const column = dialect.quote(name);
  const value = type.kind === 'text' ? dialect.bytewise(column) : column;
  return { value, limit: dialect.literal(convert(toBson(cursor), type, policy), type), parse };
}

export function fetchGreatestCursor(
  target: Target,
  layout: Layout,
  field: string,
  atMost: CursorValue,
): Promise<CursorValue | undefined> {
  const feed = layout.feeds.find(({ from }) => from === field);
  const wanted = { table: target.title, field, form: 'the source does' };
  const compare = (): CursorComparison | undefined => feed && compareToCursor(target, feed, atMost);
  return fetchGreatestUpTo(compare, wanted, async (value, bound) => {
    const rows = `${target.ownRows(layout.source)} AND ${bound}`;
    const query = `SELECT ${target.dialect.quote(feed!.name)} ${rows} ORDER BY ${value} DESC LIMIT 1`;
    return (await target.server.queryText(query))[0]?.[0];
  });
}
