import { BSON } from 'mongodb';
import {
  type Batch,
  type ChangeLog,
  type CredentialFields,
  type CursorProposal,
  type PluginContext,
  type Reader,
  type ReadRequest,
  type SampleOptions,
  type Selection,
  type Slice,
  type SplitRequest,
  type StreamInfo,
  type Survey,
  type SurveyRequest,
  SyncError,
  type ValueType,
  type Window,
} from '../../../src/plugin/index.js';
import { comparisonsOf } from '../../common/read/comparisons.js';
import { matchNames } from '../../common/read/streams.js';
import { present } from './changes/stream.js';
import { changedDocuments, changedKeys } from './changes/documents.js';
import { Collection, collectionNames } from './collection.js';
import { Connection } from '../client/connection.js';
import { credentialFields } from './sample/credential-fields.js';
import { classify, CODE, hasCode } from '../client/errors.js';
import { fieldTypes } from './sample/fields.js';
import { chosenSample, hidingOf } from './hiding.js';
import type { Options } from './options.js';
import { proposeCursors } from './sample/propose-cursor.js';
import { queryFor } from './query.js';
import type { Range } from './range.js';
import { lookup, read } from './read.js';
import { repeatedKey } from './lookup.js';
import { idTypes } from './sample/sample.js';
import { split } from './split.js';
import { survey } from './survey.js';

/** Opens the stream's collection for each call, and classifies whatever goes wrong. */
export class MongoReader implements Reader {
  readonly changes: ChangeLog = {
    present: (stream) => this.using(stream, present),
    documents: (stream, request) =>
      this.streaming(stream, (collection) => changedDocuments(collection, request)),
    keys: (stream, request) => this.streaming(stream, (collection) => changedKeys(collection, request)),
  };
  private readonly connection: Connection;

  constructor(
    private readonly options: Options,
    context: PluginContext,
  ) {
    this.connection = new Connection(options, context);
  }

  streams(): Promise<string[]> {
    return this.connection.classified(async () => {
      const { collection, collections = [], database } = this.options;
      // Even when no name is needed: a server that requires a login lets anyone connect.
      const names = await collectionNames(this.connection);
      if (collection !== undefined) return [collection];
      return matchNames(collections, names, `collection of ${database}`);
    });
  }

  describe(stream: string): Promise<StreamInfo> {
    const { database, filter = {}, projection } = this.options;
    const isFiltered = Object.keys(filter).length > 0;
    return this.using(stream, async (collection) => {
      if (isFiltered) await validateFilter(collection);
      return {
        name: stream,
        source: {
          address: this.connection.address,
          name: `${database}.${stream}`,
          instance: collection.uuid,
        },
        filter: isFiltered ? BSON.EJSON.stringify(filter, { relaxed: false }) : null,
        projection: projection && JSON.stringify(Object.entries(projection).sort()),
        hides: hidingOf(this.options),
        comparisons: comparisonsOf(filter),
        key: this.options.key,
        keyTypes: await idTypes(collection),
        resumeHazard: collection.hasIdIndex ? undefined : 'a view or a time series has no order to resume by',
        findings: [],
      };
    });
  }

  survey(stream: string, request: SurveyRequest): Promise<Survey> {
    return this.using(stream, (collection) => survey(collection, request));
  }

  split(stream: string, request: SplitRequest): Promise<Slice[]> {
    return this.using(stream, (collection) => split(collection, request));
  }

  read(stream: string, request: ReadRequest): AsyncIterable<Batch> {
    return this.streaming(stream, (collection) => read(collection, request));
  }

  lookup(stream: string, keys: Batch, selection: Selection): AsyncIterable<Batch> {
    return this.streaming(stream, (collection) => lookup(collection, keys, collection.projection(selection)));
  }

  sample(stream: string, cursor?: string, options: SampleOptions = {}): Promise<Batch> {
    return this.using(stream, (collection) => chosenSample(collection, cursor, options));
  }

  repeatedKey(stream: string, window?: Window): Promise<string | undefined> {
    return this.using(stream, (collection) => repeatedKey(collection, window));
  }

  fieldTypes(stream: string, field: string, among?: readonly ValueType[]): Promise<ValueType[]> {
    return this.using(stream, (collection) => fieldTypes(collection, field, among));
  }

  explain(stream: string, slice: Slice): Promise<{ query: string; index: string | null }> {
    return this.using(stream, async (collection) => {
      const { hint, ...find } = (await queryFor(collection, slice.range as unknown as Range, undefined, {}))
        .find;
      return {
        query: BSON.EJSON.stringify(find),
        index: typeof hint === 'string' ? hint : hint ? '_id_' : null,
      };
    });
  }

  proposeCursors(stream: string, wanted?: string): Promise<CursorProposal[]> {
    return this.using(stream, (collection) => proposeCursors(collection, wanted));
  }

  credentialFields(stream: string): Promise<CredentialFields> {
    return this.using(stream, credentialFields);
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private using<Result>(stream: string, work: (collection: Collection) => Promise<Result>): Promise<Result> {
    return this.connection.classified(async () =>
      work(await Collection.open(this.connection, this.options, stream)),
    );
  }

  private async *streaming(
    stream: string,
    work: (collection: Collection) => AsyncIterable<Batch>,
  ): AsyncGenerator<Batch> {
    try {
      yield* work(await Collection.open(this.connection, this.options, stream));
    } catch (error) {
      throw classify(error, this.connection.address);
    }
  }
}

/** With the hint that reads use, since some operators cannot stand beside one. */
async function validateFilter(collection: Collection): Promise<void> {
  try {
    await collection.explain({
      filter: collection.options.filter,
      ...(collection.hasIdIndex && { hint: { _id: 1 } }),
    });
  } catch (error) {
    if (!hasCode(error, CODE.badValue)) throw error;
    throw SyncError.refused(
      `MongoDB refuses the filter: ${(error as Error).message}.`,
      'Correct `reader.filter`.',
    );
  }
}
