import type { Collection as DriverCollection, Document, UUID } from 'mongodb';
import { closestMatch, formatList, type Selection, SyncError } from '../../../src/plugin/index.js';
import type { Connection } from '../client/connection.js';
import { CODE, hasCode } from '../client/errors.js';
import type { Options } from './options.js';
import { projectionFor } from './projection.js';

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
    const guess = closestMatch(name, names);
    const known =
      names.length > 0
        ? `Its collections are: ${formatList(names)}.`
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

  get collation(): Document | undefined {
    return this.listing.options?.collation;
  }

  /** Views and time-series collections have no `_id` index, and so no order to resume by. */
  get hasIdIndex(): boolean {
    return (this.listing.type ?? 'collection') === 'collection';
  }

  get isTimeSeries(): boolean {
    return this.listing.type === 'timeseries';
  }

  get isKeyedById(): boolean {
    return this.options.key.join() === '_id';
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

  projection(selection: Selection): Document | undefined {
    return projectionFor(this.options, selection);
  }
}
