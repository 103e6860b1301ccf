// Finds the greatest cursor value that a table holds, for `initial: destination`.
import { EJSON } from 'bson';
import {
  cursorType,
  type CursorValue,
  dateCursor,
  instantToMilliseconds,
} from '../../../src/plugin/index.js';
import { ConversionError } from '../../common/convert/loss.js';
import { timestampValue, toInstant } from '../../common/time/times.js';
import { WallClock } from '../../common/time/wall-clock.js';
import { parseIsoTime } from '../../common/time/iso-time.js';
import { noCursorColumnError } from '../../common/write/checks.js';
import { convert } from '../convert/convert.js';
import { decoder, type Decoding } from '../decode.js';
import type { SqlClient } from '../client/client.js';
import type { Feed, Layout } from './layout.js';
import { ownRows, type Target } from './target.js';

type Parse = (text: string) => CursorValue | undefined;

/** Parses stored values into cursors of the same type as `model`. It is undefined if the column loses their order. */
function parserFor({ type, fromType }: Feed, model: CursorValue, decoding: Decoding): Parse | undefined {
  const wanted = fromType === 'timestamp' ? 'date' : cursorType(model);
  switch (type.kind) {
    case 'datetime':
    case 'instant':
      if (wanted !== 'date') return undefined;
      return (text) => {
        const instant = toInstant(decoder(type, decoding)(text) as Date | string);
        if (typeof model !== 'string') return instant && dateCursor(instantToMilliseconds(instant));
        const scale = /\.(\d+)/.exec(model)![1]!.length;
        return (
          instant &&
          (timestampValue({ ...instant, fraction: instant.fraction.slice(0, scale) }, scale) as string)
        );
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

export async function fetchGreatestCursor(
  server: SqlClient,
  target: Target,
  layout: Layout,
  field: string,
  atMost: CursorValue,
): Promise<CursorValue | undefined> {
  const { dialect, options, title } = target;
  const clock = new WallClock(options.timezone);
  const feed = layout.feeds.find(({ from }) => from === field);
  const parse = feed && parserFor(feed, atMost, { dialect, clock });
  const refusal = noCursorColumnError(title, field, 'the source does');
  if (!parse) throw refusal;

  const { type, name, fromType } = feed;
  const column = dialect.quote(name);
  const ordered = type.kind === 'text' ? dialect.bytewise(column) : column;
  const { value } = EJSON.deserialize({ value: atMost }, { relaxed: false }) as { value: unknown };
  try {
    const limit = convert(value, type, {
      dialect,
      clock,
      from: fromType,
      onLoss: ['round', 'clamp'],
      count: () => undefined,
    });
    const [[text] = []] = await server.queryText(
      `SELECT ${column} ${ownRows(target, layout.source)} AND ${ordered} <= ${dialect.literal(limit, type)}
       ORDER BY ${ordered} DESC LIMIT 1`,
    );
    return text == null ? undefined : parse(text);
  } catch (error) {
    throw error instanceof ConversionError ? refusal : error;
  }
}
