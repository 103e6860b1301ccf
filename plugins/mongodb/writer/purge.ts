import type { Document } from 'mongodb';
import type { Purger } from '../../../src/plugin/index.js';
import type { Connection } from '../client/connection.js';
import { durable, failure } from './commands.js';
import { type Layout, SOURCE } from './layout.js';
import { BYTE_ORDER } from './collection-info.js';

/** The filter for the documents with a label. Their ids lie together in the index. */
export function withLabel(label: string): Document {
  return { _id: { $gte: { [SOURCE]: label }, $lt: { [SOURCE]: `${label}\0` } } };
}

export function labelFilter({ id }: Layout): Document | undefined {
  return id?.label == null ? undefined : withLabel(id.label);
}

/** Without a label, nothing tells the stream's documents from any others in the collection. */
export function purgerOf(connection: Connection, layout: Layout): Purger | undefined {
  const filter = labelFilter(layout);
  if (!filter) return undefined;
  const command = { delete: layout.collection, deletes: [{ q: filter, limit: 0, collation: BYTE_ORDER }] };
  return {
    when: 'before',
    removeAll: () =>
      connection.classified(async () => {
        const reply = await connection.db.command({ ...command, ...durable(connection.timeout) });
        const [error] = (reply.writeErrors ?? []) as Document[];
        if (error) throw failure(connection, error);
      }),
  };
}
