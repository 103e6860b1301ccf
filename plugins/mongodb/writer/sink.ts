import type { Document } from 'mongodb';
import {
  type Batch,
  type Rejection,
  RowError,
  type RunVariables,
  type Sink,
  SyncError,
  truncate,
  type WriteResult,
} from '../../../src/plugin/index.js';
import { Type } from '../../common/bson/view.js';
import { countConversions } from '../../common/convert/loss.js';
import { refusedBy, toRejection } from '../../common/write/rejection.js';
import { withheldAnswer } from '../../common/connection/errors.js';
import { buildDocument, buildElement, encodeElement, walkFields } from '../../common/bson/elements.js';
import type { MongoConnection } from '../client/connection.js';
import { errorName } from '../client/errors.js';
import {
  durable,
  type RefusedStatement,
  sendStatements,
  type WriteStatement,
  type Verb,
} from './commands.js';
import { DOLLAR } from './encode/elements.js';
import type { Layout } from './layout.js';
import { Mapper } from './encode/mapper.js';
import type { Options } from './options.js';
import { withoutReplayed } from './replay.js';

const MAX_DOCUMENT_BYTES = 16 * 2 ** 20;
const UPSERT = encodeElement('upsert', true);
const NO_LIMIT = encodeElement('limit', 0);

export class MongoSink implements Sink {
  private readonly mapper: Mapper;
  private readonly verb: Verb;
  /** These are added to every insert and update command. */
  private readonly settings: Document;

  constructor(
    private readonly connection: MongoConnection,
    options: Options,
    private readonly layout: Layout,
    private readonly run: Readonly<RunVariables>,
  ) {
    this.mapper = new Mapper(layout, options);
    this.verb = layout.match.length > 0 ? 'update' : 'insert';
    this.settings = durable(connection.timeout);
  }

  async write(batch: Batch): Promise<WriteResult> {
    const began = performance.now();
    const converted: Record<string, number> = {};
    const { statements, rejections } = this.encode(batch, (source) => {
      const bytes = this.statementFor(source);
      countConversions(converted, this.mapper.converted);
      return bytes;
    });
    const encodeTime = performance.now() - began;
    for (const { row, code, reason } of await this.send(this.verb, statements))
      rejections.push({ row, ...refusedBy('MongoDB', errorName(code), truncate(reason, 500), null) });
    return { rejections, converted, encodeTime };
  }

  /** A key that cannot be written has no document, so it is skipped. */
  async delete(batch: Batch): Promise<void> {
    const { statements } = this.encode(batch, (source) =>
      buildDocument([buildElement(Type.Document, 'q', this.mapper.queryByKey(source)), NO_LIMIT]),
    );
    const [refusal] = await this.send('delete', statements);
    if (!refusal) return;
    const answer = withheldAnswer('MongoDB', errorName(refusal.code));
    throw new SyncError('permanent', `Cannot delete from ${this.layout.collection}. ${answer}`);
  }

  private encode(
    batch: Batch,
    make: (source: Buffer) => Buffer,
  ): { statements: WriteStatement[]; rejections: Rejection[] } {
    const statements: WriteStatement[] = [];
    const rejections: Rejection[] = [];
    for (let row = 0; row < batch.length; row++) {
      this.mapper.converted.length = 0;
      try {
        statements.push({ row, bytes: make(batch.document(row)) });
      } catch (error) {
        rejections.push({ row, ...toRejection(error) });
      }
    }
    return { statements, rejections };
  }

  private statementFor(source: Buffer): Buffer {
    const document = this.mapper.document(source);
    if (document.length > MAX_DOCUMENT_BYTES)
      throw new RowError(null, "it is over MongoDB's limit of 16 MB", { kind: 'too-large' });
    for (const field of walkFields(document)) {
      if (this.verb === 'update' && document[field.nameAt] === DOLLAR)
        throw new RowError(field.name, 'an upsert would take a name that starts with $ for an operator');
      // The server would replace a zero timestamp with the time. Old servers refuse this setting, so it is no default.
      if (field.type === Type.Timestamp && field.source.int64(field.at) === 0)
        this.settings.bypassEmptyTsReplacement = true;
    }
    if (this.verb === 'insert') return document;
    return buildDocument([
      buildElement(Type.Document, 'q', this.mapper.query(document)),
      buildElement(Type.Document, 'u', document),
      UPSERT,
    ]);
  }

  private async send(verb: Verb, statements: WriteStatement[]): Promise<RefusedStatement[]> {
    const { connection, run } = this;
    const { collection } = this.layout;
    if (run.dryRun) return [];
    return connection.classified(async () => {
      const settings = verb === 'delete' ? durable(connection.timeout) : this.settings;
      const command = { [verb]: collection, ...settings };
      const refusals = await sendStatements(connection, verb, command, statements);
      return verb === 'insert' && run.isReplay ? withoutReplayed(connection, collection, refusals) : refusals;
    });
  }
}
