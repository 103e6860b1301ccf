// Adding to a file that is not as this job left it.
import { parse } from 'csv-parse/sync';
import { FileDecoder, formatList, SyncError } from '../../../src/plugin/index.js';
import { type Column, type Columns, untyped } from '../../common/text-rows/columns.js';
import { encodeText, hasHeader, titlesOf } from '../../common/text-rows/lines.js';
import { delimiterOf } from '../../common/text-rows/options.js';
import { bytesOf, type SizedFile } from '../bytes.js';
import { readPart } from './disk.js';
import type { Entry } from './journal.js';
import type { Options } from './options.js';

const HEAD_BYTES = 256 * 1024;
const TAIL_BYTES = 64;

export const MOVE_AWAY = 'Move the file away, and the next run starts a new one.';

/** The two ends of its content. Gzip is read through, since a torn member would hide all that follows. */
async function endsOf(file: SizedFile, { compression }: Options): Promise<[Buffer, Buffer]> {
  const { path, size } = file;
  if (compression === 'none')
    return Promise.all([readPart(path, 0, HEAD_BYTES), readPart(path, Math.max(0, size - TAIL_BYTES), size)]);
  let head = Buffer.alloc(0);
  let tail = Buffer.alloc(0);
  for await (const chunk of bytesOf(file, true)) {
    if (head.length < HEAD_BYTES) head = Buffer.concat([head, chunk]);
    tail = Buffer.concat([tail, chunk]).subarray(-TAIL_BYTES);
  }
  return [head, tail];
}

function titlesIn(name: string, head: Buffer, options: Options): string[] {
  const decoder = new FileDecoder(name, options.encoding);
  const text = decoder.decode(head, { stream: true });
  // New rows are written in `encoding`, so the file would end up with two encodings.
  if (decoder.isOverruled)
    throw SyncError.refused(
      `${name} has the byte order mark of another encoding than ${options.encoding}.`,
      'Set `encoding` to that of the file, or move the file away.',
    );
  const quote = options.format !== 'text' && '"';
  const dialect = {
    delimiter: delimiterOf(options),
    record_delimiter: [options.newline, '\r\n', '\n'],
    quote,
  };
  return parse(text, { ...dialect, to: 1, relax_quotes: true })[0] ?? [];
}

/** The file's own columns, if the stream's rows fit under them. */
function columnsUnder(
  name: string,
  titles: string[],
  { list, areSampled }: Columns,
  options: Options,
): Column[] {
  const wanted = titlesOf(options, list ?? []);
  const fits = areSampled
    ? wanted.length === 0 || wanted.some((title) => titles.includes(title))
    : JSON.stringify(wanted) === JSON.stringify(titles);
  if (fits) return areSampled ? titles.map(untyped) : list!;
  throw SyncError.refused(
    `${name} has the columns ${formatList(titles)}, but the rows have ${formatList(wanted)}.`,
    MOVE_AWAY,
  );
}

export async function adopt(
  file: SizedFile,
  columns: Columns,
  options: Options,
): Promise<Pick<Entry, 'columns' | 'lead'>> {
  const [head, tail] = await endsOf(file, options);
  if (head.length === 0) return { columns: columns.list, lead: null };
  const endsWith = (text: string): boolean => {
    const bytes = encodeText(text, options);
    return tail.subarray(-bytes.length).equals(bytes);
  };
  return {
    columns: hasHeader(options)
      ? columnsUnder(file.name, titlesIn(file.name, head, options), columns, options)
      : columns.list,
    lead: endsWith(options.newline) || endsWith('\n') ? '' : options.newline,
  };
}
