// Parses lines into CSV records. Of a malformed record only the first line is rejected, and parsing starts again at the
// next line.
import { CsvError, type Options as ParseOptions, parse } from 'csv-parse/sync';
import { type Block, MAX_ROW_LENGTH, withoutLineEnd } from '../lines.js';
import type { Options } from '../options.js';

export type Dialect = Pick<Options, 'quote' | 'escape'> & { delimiter: string; trim: boolean };

export interface CsvRecord {
  line: number;
  lastLine: number;
  text: string;
  cells: string[];
  /** Set if the record is malformed. It then has no cells. */
  problem?: string;
}

const LINE_END = /\r\n?|\n/g;
const UNCLOSED =
  'a quote is not closed, or text follows it; if quotes are part of the values, set `quote: false` or `escape`';

function parseOptions(dialect: Dialect): ParseOptions {
  const escape = dialect.escape ?? dialect.quote;
  return { ...dialect, escape, record_delimiter: ['\r\n', '\n', '\r'], relax_column_count: true };
}

/** Tells which cells of a record are in quotes. It is too slow to call for every record. */
export function quotedCells({ text }: CsvRecord, dialect: Dialect): boolean[] {
  const quoted: boolean[] = [];
  const cast: ParseOptions['cast'] = (_, { quoting }) => quoted.push(quoting);
  parse(text, { ...parseOptions(dialect), relax_quotes: true, cast });
  return quoted;
}

/**
 * Tries again a line that the parser refused. A quote in the middle of a value, as in `5" disk`, is taken literally.
 * Gives the cells, or else the reason why the record is malformed.
 */
function parseLeniently(text: string, error: CsvError, dialect: Dialect): string[] | string {
  if (error.code !== 'INVALID_OPENING_QUOTE') return UNCLOSED;
  try {
    const [cells = []] = parse(text, { ...parseOptions(dialect), relax_quotes: true });
    const opened = cells.find((cell) => cell.trimStart().startsWith(dialect.quote as string));
    if (opened === undefined) return cells;
    return /^\s/.test(opened) ? 'a space comes before an opening quote; set `trim: true`' : UNCLOSED;
  } catch {
    return UNCLOSED;
  }
}

/** Parses a block. If `hasMoreLines` is set, a last record whose quote is still open is returned in `rest`. */
function parseBlock(
  { first, lines }: Block,
  dialect: Dialect,
  hasMoreLines: boolean,
): { records: CsvRecord[]; rest: Block } {
  const { delimiter, quote, trim } = dialect;
  const records: CsvRecord[] = [];
  const bytes = Buffer.from(lines.join(''));
  let at = 0;
  let offset = 0;
  const take = (cells: string[], problem?: string): null => {
    let count = 1;
    if (quote && lines[at]!.includes(quote))
      for (const cell of cells) count += cell.match(LINE_END)?.length ?? 0;
    const text = count === 1 ? lines[at]! : lines.slice(at, at + count).join('');
    const line = first + at;
    records.push({ line, lastLine: line + count - 1, text: withoutLineEnd(text), cells, problem });
    at += count;
    offset += Buffer.byteLength(text);
    return null;
  };
  while (at < lines.length) {
    if (!quote || !lines[at]!.includes(quote)) {
      const cells = withoutLineEnd(lines[at]!).split(delimiter);
      take(trim ? cells.map((cell) => cell.trim()) : cells);
      continue;
    }
    try {
      parse(bytes.subarray(offset), { ...parseOptions(dialect), on_record: (cells) => take(cells) });
      // All that can be left is a last line of spaces.
      at = lines.length;
    } catch (error) {
      if (!(error instanceof CsvError)) throw error;
      if (error.code === 'CSV_QUOTE_NOT_CLOSED' && hasMoreLines && bytes.length - offset <= MAX_ROW_LENGTH)
        break;
      const parsed = parseLeniently(lines[at]!, error, dialect);
      if (typeof parsed === 'string') take([], parsed);
      else take(parsed);
    }
  }
  return { records, rest: { first: first + at, lines: lines.slice(at) } };
}

export async function* parseRecords(
  blocks: AsyncIterable<Block>,
  dialect: Dialect,
): AsyncGenerator<CsvRecord[]> {
  let pending: Block = { first: 1, lines: [] };
  const countCharacters = ({ lines }: Block): number => lines.reduce((sum, line) => sum + line.length, 0);
  // An unfinished record is parsed again only when it has doubled in length. Otherwise a long one would take quadratic
  // time.
  let wanted = 0;
  for await (const block of blocks) {
    if (pending.lines.length === 0) pending = block;
    else for (const line of block.lines) pending.lines.push(line);
    wanted -= countCharacters(block);
    if (wanted > 0) continue;
    const { records, rest } = parseBlock(pending, dialect, true);
    pending = rest;
    wanted = Math.min(countCharacters(rest), MAX_ROW_LENGTH / 4);
    yield records;
  }
  yield parseBlock(pending, dialect, false).records;
}
