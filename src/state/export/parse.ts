// `JSON.parse` for an export that is too long for memory. Its long lists go to a spool, and the rest becomes objects.
import type { Assembler } from 'stream-json/core/assembler.js';
import type { Token } from 'stream-json/core/parser.js';
import { SyncError } from '../../plugin/errors.js';
import { decodeText, FileDecoder } from '../../plugin/helpers/decode.js';
import { formatNumber } from '../../plugin/helpers/text.js';
import { LONG_LISTS } from './format.js';
import { type Spool, SpooledList } from './spool.js';

const MIB = 1024 * 1024;

/** `length` and `values` apply to each item of a long list, and to all the rest of the export together. */
export interface Limits {
  length: number;
  values: number;
  depth: number;
}

/** The length is just under that of the longest string in Node, because one entry of a plugin's state may be so large. */
const LIMITS: Limits = { length: 500 * MIB, values: 10_000_000, depth: 1000 };

/** The parser returns all tokens of a chunk at once, so a chunk must be small. */
const CHUNK_BYTES = 64 * 1024;
/** Enough for a byte order mark and two characters. */
const FIRST_BYTES = 12;
/** A long list is inside the export, its `streams` and one stream. */
const LIST_DEPTH = 4;

export interface ExportInput {
  /** What messages call it. */
  name: string;
  bytes: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
  limits?: Partial<Limits>;
  stop?: AbortSignal;
}

export function refusal(
  name: string,
  why: string,
  fix = 'Make it again with `sync state export`.',
): SyncError {
  return SyncError.refused(`${name} ${why}.`, fix);
}

async function* decodeChunks({ name, bytes }: ExportInput): AsyncGenerator<string> {
  const decoder = new FileDecoder(name);
  // The decoder looks for a byte order mark in its first chunk, and a pipe may give one byte at a time.
  let first: Uint8Array | undefined = new Uint8Array();
  for await (const given of bytes) {
    for (let start = 0; start < given.length; start += CHUNK_BYTES) {
      const chunk = given.subarray(start, start + CHUNK_BYTES);
      if (!first) yield decoder.decode(chunk, { stream: true });
      else if ((first = Buffer.concat([first, chunk])).length >= FIRST_BYTES) {
        const text = decoder.decode(first, { stream: true });
        // `decodeText` tells UTF-16 without a mark by its first two characters, and refuses it.
        decodeText(Buffer.from(text.slice(0, 2)), name);
        yield text;
        first = undefined;
      }
    }
  }
  yield first ? decodeText(first, name) : decoder.decode();
}

/** Builds the export from its tokens, and moves each item of a long list to the spool as soon as it is complete. */
class ExportBuilder {
  /** The long list that is being read. */
  private list: SpooledList | undefined;
  /** The size so far of the list's next item, and of everything outside the lists. */
  private item = { length: 0, values: 0 };
  private readonly rest = { length: 0, values: 0 };

  constructor(
    private readonly assembler: Assembler,
    private readonly spool: Spool,
    private readonly name: string,
    private readonly limits: Limits,
  ) {}

  /** Takes the tokens of a chunk that had `length` characters. */
  add(tokens: Token[], length: number): void {
    const { limits, list, name } = this;
    const size = list ? this.item : this.rest;
    for (const token of tokens) this.addToken(token);
    // A chunk counts for the part in which it starts, which is exact enough for a limit of many chunks. One that leads
    // into a list is left out, because most of it may belong to the list.
    if (list || !this.list) size.length += length;
    if (size.length > limits.length)
      throw refusal(name, `has a value that is larger than ${formatNumber(limits.length / MIB)} MiB`);
    if (Math.max(size.values, this.item.values, this.rest.values) > limits.values)
      throw refusal(name, `has a value with more than ${formatNumber(limits.values)} parts`);
  }

  private addToken(token: Token): void {
    const { assembler, list } = this;
    if (!['keyValue', 'endObject', 'endArray'].includes(token.name)) (list ? this.item : this.rest).values++;
    if (list && assembler.depth === LIST_DEPTH && token.name === 'endArray') {
      assembler.current = list;
      this.list = undefined;
    }
    assembler.consume(token);
    if (assembler.depth !== LIST_DEPTH) return;
    if (this.list) {
      this.list.add((assembler.current as unknown[]).pop());
      this.item = { length: 0, values: 0 };
    } else if (token.name === 'startArray') {
      const [top, index, key] = assembler.path;
      if (top === 'streams' && typeof index === 'number' && (key === 'rejects' || key === 'areas'))
        this.list = new SpooledList<unknown>(this.spool, LONG_LISTS[key]);
    }
  }
}

/** Returns the JSON value, with a `SpooledList` in place of each long list. It refuses what is not JSON or too large. */
export async function parseExport(input: ExportInput, spool: Spool): Promise<unknown> {
  // Only an import needs these packages, so other commands do not load them.
  const [{ jsonParser }, { Assembler }, { isMany, none }] = await Promise.all([
    import('stream-json/core/parser.js'),
    import('stream-json/core/assembler.js'),
    import('stream-chain/defs.js'),
  ]);
  const { name } = input;
  const limits = { ...LIMITS, ...input.limits };
  const parser = jsonParser({ streamValues: false, maxDepth: limits.depth, maxPackedLength: Infinity });
  const tokenize = (text: string | typeof none): Token[] => {
    try {
      // The parser takes `none` for the end of the text, although its type does not say so.
      const tokens = parser(text as string);
      return isMany(tokens) ? tokens.values : [];
    } catch (error) {
      if (error instanceof RangeError)
        throw refusal(name, `is nested more than ${formatNumber(limits.depth)} levels deep`);
      throw refusal(name, 'is not JSON, or is cut short');
    }
  };

  const assembler = new Assembler();
  const builder = new ExportBuilder(assembler, spool, name, limits);
  for await (const text of decodeChunks(input)) {
    const tokens = tokenize(text);
    // An array, such as a dump of a collection, cannot be an export. The rest of it need not be read.
    if (assembler.depth === 0 && tokens[0]?.name === 'startArray') return [];
    builder.add(tokens, text.length);
  }
  builder.add(tokenize(none), 0);
  return assembler.current;
}
