import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Channel } from '../../../src/engine/task/channel.js';

const settled = (promise: Promise<boolean>) => Promise.race([promise, turn('waiting')]);

test('the producer waits for room, which an item takes up until the next is asked for', async () => {
  const channel = new Channel<string>(10);
  const items = channel[Symbol.asyncIterator]();
  expect(await settled(channel.push('larger than the bound', 50))).toBe(true);
  const second = channel.push('second', 1);
  await items.next();
  expect(await settled(second)).toBe('waiting');
  expect((await items.next()).value).toBe('second');
  expect(await settled(channel.push('fits', 9))).toBe(true);
  expect(await settled(channel.push('one byte too many', 1))).toBe('waiting');
});

test("the producer's error comes after its items, and the channel is not drained", async () => {
  const channel = new Channel<number>(10);
  await channel.push(1, 1);
  channel.end({ error: new Error('lost') });
  const items = channel[Symbol.asyncIterator]();
  expect((await items.next()).value).toBe(1);
  await expect(items.next()).rejects.toThrow('lost');
  expect(channel.drained).toBe(false);
});

test('abandoning frees the producer, and what was queued does not count as drained', async () => {
  const channel = new Channel<number>(1);
  await channel.push(1, 1);
  const waiting = channel.push(2, 1);
  channel.abandon();
  expect(await waiting).toBe(false);
  channel.end();
  expect((await channel[Symbol.asyncIterator]().next()).done).toBe(true);
  expect(channel.drained).toBe(false);
});
