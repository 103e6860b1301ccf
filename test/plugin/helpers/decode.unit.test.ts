import iconv from 'iconv-lite';
import { expect, test } from 'vitest';
import { decodeText, FileDecoder } from '../../../src/plugin/index.js';

function decodeInChunks(bytes: Buffer, encoding: string, size: number): string {
  const decoder = new FileDecoder('a.csv', encoding);
  let text = '';
  for (let at = 0; at < bytes.length; at += size)
    text += decoder.decode(bytes.subarray(at, at + size), { stream: true });
  return text + decoder.decode();
}

test.each([
  ['utf-8', 'Zoë 王 😀'],
  ['utf-16', 'Zoë 王 😀'],
  ['utf-16le', 'Zoë 王 😀'],
  ['utf-16be', 'Zoë 王 😀'],
  ['gbk', 'a 王'],
  ['gb18030', 'Zoë 王 😀'],
  ['windows-1252', 'Zoë “€”'],
])('reads back what is written in %s, wherever the chunks end', (encoding, text) => {
  for (const size of [3, 4, 5, 100])
    expect(decodeInChunks(iconv.encode(text, encoding), encoding, size)).toBe(text);
});

test.each(['utf-8', 'utf-16le', 'utf-16be'])(
  'the mark of %s overrules the encoding, and is dropped',
  (marked) => {
    const bytes = iconv.encode('\ufeffa王', marked);
    expect([decodeText(bytes, 'a'), decodeInChunks(bytes, 'gbk', 3)]).toEqual(['a王', 'a王']);
  },
);

test.each([
  ['utf-8', '王\ufffd', [0xe9]],
  ['gbk', '王', [0xff]],
  ['utf-16le', '王\u0a0d', [0x00, 0xd8]],
])('names the line of a byte that is not %s, wherever the chunks end', (encoding, word, bad) => {
  const good = iconv.encode(`${word}\r\n${word}\n\r${word}`, encoding);
  const bytes = Buffer.concat([good, Buffer.from(bad), iconv.encode('\n\nmore\n', encoding)]);
  for (let size = 1; size <= bytes.length; size++)
    expect(() => decodeInChunks(bytes, encoding, size)).toThrow(
      expect.objectContaining({
        message: `a.csv:4: the text is not valid ${encoding.toUpperCase()}.`,
        fix: expect.stringContaining('`encoding`'),
      }),
    );
});

test('a file that has no such option is told to be UTF-8', () => {
  expect(() => decodeText(Buffer.from('a\n王').subarray(0, -1), 'job.yaml')).toThrow(
    expect.objectContaining({
      kind: 'refused',
      message: 'job.yaml:2: the text is not valid UTF-8.',
      fix: 'Save the file as UTF-8.',
    }),
  );
});

test.each(['utf-16le', 'utf-16be'])('a job in %s without a mark is told to be UTF-8', (encoding) => {
  expect(() => decodeText(iconv.encode('name: a\n', encoding), 'job.yaml')).toThrow(
    expect.objectContaining({
      message: 'job.yaml:1: the text has a NUL character.',
      fix: 'Save the file as UTF-8.',
    }),
  );
});
