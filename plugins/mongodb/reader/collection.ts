import type { CollationOptions, Collection as DriverCollection, Document } from 'mongodb';
import type { Batch, Selection } from '../../../src/plugin/index.js';
import { missingStream } from '../../common/read/streams.js';
import type { CollectionListing, Connection } from '../client/connection.js';
import { CODE, hasCode } from '../client/errors.js';
import { type CursorOptions, firstBatch, rawCursor } from '../client/raw-cursor.js';
import type { Options } from './options.js';
import { buildProjection } from './projection.js';

/** One collection or view, as it was when it was opened. */
export class Collection {
  private constructor(
    readonly connection: Connection,
    readonly options: Options,
    private readonly listing: CollectionListing,
  ) {}

  static async open(connection: Connection, options: Options, name: string): Promise<Collection> {
    const [listing] = await connection.listCollections({ name }, false).catch((error: unknown) => {
      // A user who may read just this collection can still list its name.
      if (!hasCode(error, CODE.unauthorized)) throw error;
      return connection.listCollections({ name }, true);
    });
    if (!listing)
      throw missingStream(options.database, 'collection', name, await connection.collectionNames());
    return new Collection(connection, options, listing);
  }

  get name(): string {
    return this.listing.name;
  }

  get uuid(): string | null {
    return this.listing.info?.uuid?.toHexString() ?? null;
  }

  get collation(): CollationOptions | undefined {
    return this.listing.options?.collation;
  }

  /** Views and time-series collections have no `_id` index, and so no order to resume by. */
  get hasIdIndex(): boolean {
    return (this.listing.type ?? 'collection') === 'collection';
  }

  get isTimeSeries(): boolean {
    return this.listing.type === 'timeseries';
  }

  get isFiltered(): boolean {
    return Object.keys(this.options.filter ?? {}).length > 0;
  }

  get isKeyedById(): boolean {
    return this.options.key.join() === '_id';
  }

  get driver(): DriverCollection {
    return this.connection.db.collection(this.name);
  }

  /** Runs the body of a `find` or an `aggregate` command. Only an `aggregate` has a `pipeline`. */
  query(body: Document, options?: CursorOptions): AsyncGenerator<Batch> {
    return rawCursor(this.connection, this.command(body), options);
  }

  /** Like `query`, but returns only the first reply. */
  queryOnce(body: Document): Promise<Batch> {
    return firstBatch(this.connection, this.command(body));
  }

  /** Reads the count from metadata. For a view that would take a whole scan, so it returns 0. */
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

  /** The shards that the server would ask for this filter. */
  async shardsFor(filter: Document): Promise<string[]> {
    const { queryPlanner } = await this.explain({ filter });
    const { shards = [] } = (queryPlanner as { winningPlan: { shards?: { shardName: string }[] } })
      .winningPlan;
    return shards.map(({ shardName }) => shardName);
  }

  projection(selection: Selection): Document | undefined {
    return buildProjection(this.options, selection);
  }

  /** The options that are undefined are left out, because the driver would send them as null. */
  private command(body: Document): Document {
    const options = Object.entries(body).filter(([, value]) => value !== undefined);
    return { ['pipeline' in body ? 'aggregate' : 'find']: this.name, ...Object.fromEntries(options) };
  }
}
