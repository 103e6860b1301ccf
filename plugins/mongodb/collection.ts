import { isDeepStrictEqual } from 'node:util';
import type { Collection as DriverCollection, Document, IndexDescriptionInfo, UUID } from 'mongodb';
import { type Selection, SyncError } from '../../src/plugin/index.js';
import { listed, nearest } from '../../src/plugin/text.js';
import type { Connection } from './connection.js';
import { CODE, hasCode } from './errors.js';
import type { Options } from './options.js';
import { projectionFor } from './projection.js';

/** An index that can give documents in cursor order. */
export interface CursorIndex {
  name: string;
  /** Whether it is exactly `{ cursor: 1, _id: 1 }`, which gives every document a position of its own. */
  ordersTies: boolean;
}

interface Listing {
  name: string;
  type?: string;
  options?: { collation?: Document };
  info?: { uuid?: UUID };
}

async function list(connection: Connection, filter: Document, nameOnly: boolean): Promise<Listing[]> {
  const options = { nameOnly, authorizedCollections: nameOnly, readPreference: 'primary' } as const;
  return (await connection.db.listCollections(filter, options).toArray()) as Listing[];
}

export async function collectionNames(connection: Connection): Promise<string[]> {
  const names = (await list(connection, {}, true)).map((each) => each.name);
  return names.filter((name) => !name.startsWith('system.')).sort();
}

/** One collection or view, as it was when it was opened. */
export class Collection {
  private constructor(
    readonly connection: Connection,
    readonly options: Options,
    private readonly listing: Listing,
  ) {}

  static async open(connection: Connection, options: Options, name: string): Promise<Collection> {
    const [listing] = await list(connection, { name }, false).catch((error: unknown) => {
      // A user who may read just this collection can still list its name.
      if (!hasCode(error, CODE.unauthorized)) throw error;
      return list(connection, { name }, true);
    });
    if (listing) return new Collection(connection, options, listing);

    const names = await collectionNames(connection);
    const guess = nearest(name, names);
    const known =
      names.length > 0
        ? `Its collections are: ${listed(names)}.`
        : 'It has none that this user may read: check `reader.database`.';
    throw new SyncError('refused', `The database ${options.database} has no collection named ${name}.`, {
      fix: guess ? `Did you mean ${guess}?` : known,
      code: 'stream-missing',
    });
  }

  get name(): string {
    return this.listing.name;
  }

  get uuid(): string | null {
    return this.listing.info?.uuid?.toHexString() ?? null;
  }

  /** Views and time-series collections have no `_id` index, and so no order to resume by. */
  get hasIdIndex(): boolean {
    return (this.listing.type ?? 'collection') === 'collection';
  }

  get driver(): DriverCollection {
    return this.connection.db.collection(this.name);
  }

  /** From metadata, so it is cheap. For a view it would be a whole scan, so there it is unknown. */
  async estimatedCount(): Promise<number> {
    return this.hasIdIndex ? this.driver.estimatedDocumentCount() : 0;
  }

  /** Counts no further than `limit`. */
  async count(query: Document, limit: number, hint?: string): Promise<number> {
    const { db, client } = this.connection;
    const command = { count: this.name, query, limit, ...(hint && { hint }) };
    return Number((await db.command(command, { readPreference: client.readPreference })).n);
  }

  /** The server's plan for a `find`, without running it. */
  explain(find: Document): Promise<Document> {
    return this.connection.db.command({ explain: { find: this.name, ...find }, verbosity: 'queryPlanner' });
  }

  /** The indexes that start with `field` and hold every document that has it, best first. */
  async indexesOn(field: string): Promise<CursorIndex[]> {
    if (!this.hasIdIndex) return [];
    const indexes = (await this.driver
      .listIndexes()
      .toArray()
      .catch((error: unknown) => {
        if (!hasCode(error, CODE.unauthorized)) throw error;
        return [];
      })) as (IndexDescriptionInfo & { name: string })[];
    return indexes
      .filter(({ key, hidden, partialFilterExpression, collation }) => {
        const ordered =
          Object.keys(key)[0] === field && Object.values(key).every((kind) => typeof kind === 'number');
        return (
          ordered &&
          !hidden &&
          !partialFilterExpression &&
          isDeepStrictEqual(collation, this.listing.options?.collation)
        );
      })
      .map(({ name, key }) => ({
        name,
        width: Object.keys(key).length,
        ordersTies: isDeepStrictEqual(Object.entries(key), [
          [field, 1],
          ['_id', 1],
        ]),
      }))
      .sort((a, b) => Number(b.ordersTies) - Number(a.ordersTies) || a.width - b.width);
  }

  /** An index that has met an array can no longer sort, so it does not count. */
  async cursorIndex(field: string): Promise<CursorIndex | undefined> {
    for (const index of await this.indexesOn(field)) {
      const plan = await this.explain({ hint: index.name });
      if (!JSON.stringify(plan.queryPlanner).includes('"isMultiKey":true')) return index;
    }
    return undefined;
  }

  projection(selection: Selection): Document | undefined {
    return projectionFor(this.options.projection, selection);
  }
}
