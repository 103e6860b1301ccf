// What a collection is and holds before a run.
import type { Document, UUID } from 'mongodb';
import type { Connection } from '../client/connection.js';
import { firstBatch } from '../client/raw-cursor.js';

export interface Index {
  fields: string[];
  /** Whether it allows no two documents of the whole collection the same values. */
  isUnique: boolean;
}

export interface Stored {
  uuid: string | null;
  /** `collection`, `view` or `timeseries`. */
  type: string;
  isCapped: boolean;
  /** Whether its collation can take different texts for equal. */
  foldsText: boolean;
  /** Whether documents leave it by their age. */
  expires: boolean;
  indexes: Index[];
}

interface Listing {
  type?: string;
  options?: {
    capped?: boolean;
    expireAfterSeconds?: number;
    collation?: { strength?: number; numericOrdering?: boolean };
  };
  info?: { uuid?: UUID };
}

export async function readCollection({ db }: Connection, name: string): Promise<Stored | undefined> {
  const primary = { readPreference: 'primary' } as const;
  const [listing] = (await db
    .listCollections({ name }, { ...primary, nameOnly: false })
    .toArray()) as Listing[];
  if (!listing) return undefined;
  const { type = 'collection', options = {}, info } = listing;
  const { strength = 3, numericOrdering = false } = options.collation ?? {};
  const indexes = type === 'view' ? [] : await db.collection(name).indexes(primary);
  return {
    uuid: info?.uuid?.toHexString() ?? null,
    type,
    isCapped: options.capped === true,
    foldsText: strength < 3 || numericOrdering,
    expires: [options, ...indexes].some(({ expireAfterSeconds }) => expireAfterSeconds !== undefined),
    indexes: indexes
      .filter(({ hidden, partialFilterExpression }) => !hidden && !partialFilterExpression)
      .map(({ key, unique }) => ({ fields: Object.keys(key), isUnique: unique === true })),
  };
}

/** A collection's own collation ignores the zero byte that ends the range of a label, so that range would be empty. */
export const BYTE_ORDER = { locale: 'simple' };

export async function firstDocument(
  connection: Connection,
  find: string,
  filter: Document = {},
): Promise<Buffer | undefined> {
  const batch = await firstBatch(
    connection,
    { find, filter, limit: 1, collation: BYTE_ORDER },
    { primary: true },
  );
  return batch.length > 0 ? batch.document(0) : undefined;
}
