import { expect, test } from 'vitest';
import { fillStreamName, hasSiblings } from '../../../../plugins/common/write/shared-tables.js';

test("a stream's name is filled in as it is", () => {
  expect(fillStreamName('{stream}_of_{stream}', 'a$&')).toBe('a$&_of_a$&');
});

test('{stream} keeps the streams of one reader apart, but not those of several readers', () => {
  expect(hasSiblings('all', { manyStreams: false, manyReaders: false })).toBe(false);
  expect(hasSiblings('all', { manyStreams: true, manyReaders: false })).toBe(true);
  expect(hasSiblings('{stream}', { manyStreams: true, manyReaders: false })).toBe(false);
  expect(hasSiblings('{stream}', { manyStreams: false, manyReaders: true })).toBe(true);
});
