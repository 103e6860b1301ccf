// `JSON.stringify` for a value whose text is too long for memory.
import { setImmediate } from 'node:timers/promises';

const CHUNK_LENGTH = 64 * 1024;

/** Stands for an array whose items are fetched one at a time. */
export abstract class LongList {
  /** The JSON text of each item. */
  abstract texts(): Iterable<string> | AsyncIterable<string>;
}

interface Options {
  replacer?: (key: string, value: unknown) => unknown;
  /** The number of spaces for each level. Without any, the text is one line. */
  indent?: number;
  stop?: AbortSignal;
}

function holdsLongList(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false;
  return value instanceof LongList || Object.values(value).some(holdsLongList);
}

/** `margin` is the line break and the spaces before the line on which `value` starts. */
async function* pieces(value: unknown, options: Options, margin: string): AsyncGenerator<string> {
  const { replacer, indent = 0 } = options;
  const indented = (text: string, by: string): string => (indent > 0 ? text.replaceAll('\n', by) : text);
  if (!holdsLongList(value)) {
    yield indented(JSON.stringify(value, replacer, indent), margin);
    return;
  }

  const isArray = value instanceof LongList || Array.isArray(value);
  const inner = margin + ' '.repeat(indent);
  let count = 0;
  const separator = (): string => (count++ > 0 ? `,${inner}` : inner);
  yield isArray ? '[' : '{';
  if (value instanceof LongList) {
    for await (const text of value.texts()) yield separator() + indented(text, inner);
  } else {
    for (const [key, member] of Object.entries(replacer?.('', value) ?? value)) {
      if (member === undefined) continue;
      yield separator() + (isArray ? '' : `${JSON.stringify(key)}:${indent > 0 ? ' ' : ''}`);
      yield* pieces(member, options, inner);
    }
  }
  yield (count > 0 ? margin : '') + (isArray ? ']' : '}');
}

/** Joined, the chunks are what `JSON.stringify` would give if each `LongList` were an array. */
export async function* jsonChunks(value: unknown, options: Options): AsyncGenerator<string> {
  let chunk = '';
  for await (const piece of pieces(value, options, options.indent ? '\n' : '')) {
    chunk += piece;
    if (chunk.length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = '';
    // The lists are read without waiting, so a signal would not be handled before their end.
    await setImmediate();
    options.stop?.throwIfAborted();
  }
  yield chunk;
}
