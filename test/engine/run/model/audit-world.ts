// The modelled source and table, with all that the audit asks of them.
import { deserialize } from 'bson';
import {
  Batch,
  DIGEST_BYTES,
  type KeyRange,
  type Mismatch,
  type ReadBack,
  type ReadBackRequest,
  type Reader,
  type VersionRange,
  type Writer,
} from '../../../../src/plugin/index.js';
import { type Connection, type Doc, docsOf, IDS, isIn, POISON, type Row, World } from './world.js';

export interface Layout {
  /** How the audit must go through the stream: at once, by key ranges, or by the reader's positions. */
  stream: 'small' | 'ranges' | 'pages';
  /** Whether a tombstone is copied from the stored row, so that a key without a row gets none. */
  isPartitioned: boolean;
  /** Whether counts, versions and missing cursors give a difference away. If not, only a pass can find it. */
  showsSigns: boolean;
}

/** The reader of a large stream counts this many documents between one key and the next. No read gives them. */
const UNREAD = 1500;

const encodeKey = (_id: number) => Batch.from([{ _id }]).bytes.toString('base64');
const decodeKey = (key: string) => Number(deserialize(Buffer.from(key, 'base64'))._id);
const idsOf = ({ from, before }: KeyRange = {}): [number, number] => [
  from === undefined ? 0 : decodeKey(from),
  before === undefined ? IDS : decodeKey(before),
];
const keyHash = (id: number) => BigInt(id + 1);
const differingFields = (a: Doc, b: Doc) =>
  (['u', 'value'] as const).filter((field) => !Object.is(Number(a[field]), Number(b[field])));

export class AuditWorld extends World {
  /** For each document, when it was last inserted. */
  readonly existsSince = new Map<number, number>();
  /** For each key, when its row was last changed by anything but a running process. */
  readonly damagedAt = new Map<number, number>();
  /** The rules that writes have broken. An error thrown at the engine would only fail its run. */
  readonly violations: string[] = [];

  constructor(private readonly layout: Layout) {
    super();
  }

  /** The document that a query of the table shows. */
  visible(id: number): Doc | undefined {
    const row = this.table.get(id);
    return row?.isDeleted ? undefined : row?.doc;
  }

  recordDamage(id: number) {
    this.damagedAt.set(id, ++this.now);
  }

  protected override store(row: Row) {
    const { _id, value } = row.doc;
    const old = this.table.get(_id);
    if (row.isDeleted && this.layout.isPartitioned && !this.visible(_id)) return;
    super.store(row);
    if (this.table.get(_id) !== row) return;
    if (row.isLate) this.recordDamage(_id);

    if (row.isDeleted && (this.existsSince.get(_id) ?? Infinity) < row.by.startedAt)
      this.violations.push(`document ${_id} was deleted, and has been there since before that run`);
    // A process that has lost the lock may read a newer document under its old version, and that row may be replaced.
    if (!row.isRepair || !old || old.isDeleted || old.isUnlocked) return;
    if (row.isDeleted ? old.sentAt > row.sentAt : old.doc.value > value)
      this.violations.push(`a repair replaced the row of document ${_id} with an older read`);
  }

  protected override reader(connection: Connection): Reader {
    const reader = super.reader(connection);
    const { stream, showsSigns } = this.layout;
    const docs = () => [...this.source.values()];
    const undated = () => docs().filter(({ u }) => showsSigns && !u);
    const unread = stream === 'small' ? 0 : IDS * UNREAD;
    return {
      ...reader,
      describe: async (name) => ({
        ...(await reader.describe(name)),
        hasOrderedKey: stream !== 'pages',
      }),
      survey: async (...request) => ({
        ...(await reader.survey!(...request)),
        withoutCursor: undated().length,
      }),
      estimateCount: async () => unread + (showsSigns ? this.source.size : this.#allVisible().length),
      async *withoutCursor() {
        await connection.turn();
        yield Batch.from(undated());
      },
      keyRanges: {
        async cut(_, range, documents) {
          await connection.turn();
          const [from, before] = idsOf(range);
          const inRange = docs().filter((doc) => isIn({ ids: [from, before] }, doc));
          const key =
            unread > 0 ? from + documents / UNREAD : inRange.map(({ _id }) => _id).sort()[documents];
          return key !== undefined && key < before ? encodeKey(key) : undefined;
        },
        async count(_, range, window) {
          await connection.turn();
          return docs().filter((doc) => isIn({ ids: idsOf(range), window }, doc)).length;
        },
        slice: (range, window) => JSON.parse(JSON.stringify({ ids: idsOf(range), window })),
      },
    };
  }

  protected override writer(connection: Connection): Writer {
    const writer = super.writer(connection);
    return {
      ...writer,
      inspect: async (request) => ({
        ...(await writer.inspect(request)),
        isOwn: true,
        deleteHazard: null,
        keepsTombstones: true,
        greatestVersion: this.layout.showsSigns ? async (except) => this.#greatestVersion(except) : undefined,
        readBack: async (wanted) => this.#readBack(connection, wanted),
      }),
      open: async (...request) => ({
        ...(await writer.open(...request)),
        delete: (batch) => this.insert(connection, docsOf(batch), batch.marks.version!, true),
      }),
    };
  }

  #allVisible() {
    return [...this.table.keys()].flatMap((id) => this.visible(id) ?? []);
  }

  #greatestVersion(except: readonly VersionRange[] = []) {
    return [...this.table.values()]
      .filter(({ version }) => !except.some(({ from, before }) => from <= version && version < before))
      .reduce((greatest, { version }) => (version > greatest ? version : greatest), 0n);
  }

  #readBack(connection: Connection, { keysOnly, window }: ReadBackRequest): ReadBack {
    connection.isAuditing = true;
    const visible = () => this.#allVisible();
    const inRange = (range?: KeyRange) => visible().filter((doc) => isIn({ ids: idsOf(range), window }, doc));
    const digests = (docs: Doc[]) => {
      const bytes = Buffer.alloc(docs.length * DIGEST_BYTES);
      for (const [index, { _id, u, value }] of docs.entries()) {
        bytes.writeBigUInt64LE(keyHash(_id), index * DIGEST_BYTES);
        if (keysOnly || !value) continue;
        bytes.writeBigUInt64LE((BigInt(u?.getTime() ?? 0) << 16n) + BigInt(value), index * DIGEST_BYTES + 8);
      }
      return bytes;
    };
    const mismatch = (doc: Doc, stored?: Doc): Mismatch | null => {
      if (keysOnly && stored) return null;
      const fields = stored ? differingFields(doc, stored) : [];
      if (stored && fields.length === 0) return null;
      return {
        fields,
        isInTheWay: false,
        ...(doc.value === POISON && { reason: 'poison', cannotBeRepaired: true }),
      };
    };
    return {
      keepsToWindow: true,
      skipped: [],
      cursorColumn: 'u',
      takesRanges: true,
      async *rows(only) {
        await connection.turn();
        if (!only || 'range' in only) return yield digests(inRange(only?.range));
        const ids = docsOf(only.keys).map(({ _id }) => _id);
        yield digests(visible().filter(({ _id }) => ids.includes(_id)));
      },
      async count(range = {}, cuts = []) {
        await connection.turn();
        const ends = [...cuts, range.before];
        return [range.from, ...cuts].map((from, part) => inRange({ from, before: ends[part] }).length);
      },
      digest: async (batch) => digests(docsOf(batch)),
      async snapshot(keyHashes, range) {
        await connection.turn();
        const found = visible().filter(
          (doc) => keyHashes.includes(keyHash(doc._id)) && isIn({ ids: idsOf(range) }, doc),
        );
        return {
          keys: new Map(found.map(({ _id }) => [keyHash(_id), [Batch.from([{ _id }]).bytes]])),
          compare: async (batch) =>
            docsOf(batch).map((doc) =>
              mismatch(
                doc,
                found.find(({ _id }) => _id === doc._id),
              ),
            ),
        };
      },
    };
  }
}
