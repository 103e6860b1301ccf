// Drives the reader against the real server as the engine does, without the cost of a process.
import { BSON } from 'mongodb';
import { onTestFinished } from 'vitest';
import { reader as plugin } from '../../../../plugins/mongodb/reader/index.js';
import type { Batch, Reader } from '../../../../src/plugin/index.js';
import type { Scenario } from '../../../support/index.js';

export function openReader(s: Scenario, options: object = {}): Reader {
  const given = { url: s.env.MONGODB_URL, database: s.database, collection: 'orders', ...options };
  const reader = plugin.create(plugin.options.parse(given), {
    job: 'orders',
    directory: s.folder,
    timeout: 60_000,
  });
  onTestFinished(() => reader.close());
  return reader;
}

/** An end of a key range. */
export const keyOf = (_id: unknown) => Buffer.from(BSON.serialize({ _id })).toString('base64');

/** The field `n` of each document. */
export async function numbersIn(batches: AsyncIterable<Batch>) {
  const numbers = [];
  for await (const batch of batches) numbers.push(...[...batch.rows()].map(({ n }) => Number(n)));
  return numbers;
}
