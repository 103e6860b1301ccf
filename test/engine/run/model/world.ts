// What the engine acts on, reduced to what its rules depend on. Nothing here happens until the test says so.
import { Batch, SyncError, type Reader, type StateTable, type Writer } from '../../../../src/plugin/index.js';
import { dateCursor, rank, type Window } from '../../../../src/plugin/cursor.js';

export const TICK = 1000;
export const LOOKBACK = 3 * TICK;
export const HOLDER_TIMEOUT = 30 * TICK;
export const IDS = 8;
/** The writer rejects a document with this value. */
export const POISON = 2;
const BATCH = 2;

export interface Doc {
  _id: number;
  u?: Date;
  value: number;
}

/** A request that waits for its turn. */
export interface Gate {
  /** An insert that was sent can land even after its process has died. */
  outlivesProcess: boolean;
  pass(): void;
  fail(): void;
}

/** One process's link to the source and the table. Its requests queue up in `gates`. */
export class Connection {
  readonly gates: Gate[] = [];
  /** Set once the process has died or frozen. */
  isAbandoned = false;
  /** Set once it has begun to compare. Its writes are then repairs. */
  isAuditing = false;

  constructor(readonly startedAt: number) {}

  turn(outlivesProcess = false) {
    return new Promise<void>((pass, reject) => {
      this.gates.push({
        outlivesProcess,
        pass,
        fail: () => reject(new SyncError('transient', 'An outage.')),
      });
    });
  }
}

export interface Row {
  doc: Doc;
  version: bigint;
  isDeleted: boolean;
  by: Connection;
  sentAt: number;
  arrivedAt: number;
  isRepair: boolean;
  /** Whether it was sent by a frozen process that went on. */
  isUnlocked: boolean;
  /** Whether it arrived when no running process was waiting for it. */
  isLate: boolean;
}

type Range = { window?: Window; ids?: [number, number] };
type Place = [time: number, id: number];

const compare = (a: Place, b: Place) => a[0] - b[0] || a[1] - b[1];
const endpoint = (name: string) => ({ address: 'model', name, instance: null });

export function docsOf(batch: Batch): Doc[] {
  return [...batch.rows()].map(({ _id, u, value }) => ({ _id: +_id, ...(u && { u }), value: +value }));
}

export function isIn({ window, ids }: Range, { _id, u }: Doc) {
  if (ids && (_id < ids[0] || _id >= ids[1])) return false;
  if (!u) return !window;
  if (window?.from && +u < Number(rank(window.from))) return false;
  return !window?.before || +u < Number(rank(window.before));
}

function slicesOf(window: Window | undefined): Range[] {
  if (!window) return [{ ids: [0, IDS / 2] }, { ids: [IDS / 2, IDS] }];
  if (!window.from || !window.before) return [{ window }];
  const middle = dateCursor(Math.floor((Number(rank(window.from)) + Number(rank(window.before))) / 2));
  return [{ window: { ...window, before: middle } }, { window: { ...window, from: middle } }];
}

export class World {
  /** The source's clock. */
  now = Date.UTC(2026, 0, 1);
  readonly source = new Map<number, Doc>();
  /** Of each document, the row with the greatest version. */
  readonly table = new Map<number, Row>();
  readonly lateInserts: Gate[] = [];

  connect(connection: Connection): { reader: Reader; writer: Writer; stateTable?: StateTable } {
    return { reader: this.reader(connection), writer: this.writer(connection) };
  }

  protected reader(connection: Connection): Reader {
    const docs = () => [...this.source.values()];
    return {
      streams: async () => ['docs'],
      describe: async (name) => ({ name, source: endpoint(name), filter: null, key: ['_id'], findings: [] }),
      survey: async (_, { ceiling }) => {
        const limit = Number(rank(ceiling('date', this.now)!));
        const times = docs().flatMap(({ u }) => (u && +u <= limit ? +u : []));
        const bound = times.length > 0 ? dateCursor(Math.max(...times)) : undefined;
        return { clock: this.now, type: 'date', bound, findings: [] };
      },
      split: async (_, { window }) =>
        slicesOf(window).map((range) => ({ range: JSON.parse(JSON.stringify(range)), estimate: 0 })),
      // No snapshot: each batch sees the source as it is by then.
      async *read(_, request) {
        const range = request.range as Range;
        const placeOf = ({ _id, u }: Doc): Place => [range.ids ? 0 : +u!, _id];
        let position = request.position as Place | undefined;
        for (;;) {
          await connection.turn();
          const rows = docs()
            .filter((doc) => isIn(range, doc) && (!position || compare(placeOf(doc), position) > 0))
            .sort((a, b) => compare(placeOf(a), placeOf(b)))
            .slice(0, BATCH);
          if (rows.length === 0) break;
          position = placeOf(rows.at(-1)!);
          yield Batch.from(rows, { position });
        }
        yield Batch.from([], { reached: request.bound });
      },
      async *lookup(_, keys) {
        await connection.turn();
        const ids = [...keys.rows()].map(({ _id }) => Number(_id));
        yield Batch.from(docs().filter(({ _id }) => ids.includes(_id)));
      },
      close: async () => {},
    };
  }

  protected writer(connection: Connection): Writer {
    return {
      connect: async () => {},
      inspect: async () => ({
        endpoint: endpoint('table'),
        exists: true,
        empty: this.table.size === 0,
        expires: false,
        resendHazard: null,
        mapping: '',
        statements: [],
        findings: [],
        prepare: async () => ({ layout: null, endpoint: endpoint('table') }),
      }),
      open: () => ({
        write: async (batch) => {
          const docs = docsOf(batch);
          await this.insert(
            connection,
            docs.filter(({ value }) => value !== POISON),
            batch.marks.version!,
          );
          const rows = docs.flatMap(({ value }, row) => (value === POISON ? row : []));
          return { rejections: rows.map((row) => ({ row, field: 'value', reason: 'poison' })) };
        },
      }),
      close: async () => {},
    };
  }

  protected async insert(by: Connection, docs: Doc[], version: bigint, isDeleted = false) {
    const sent = {
      version,
      isDeleted,
      by,
      sentAt: this.now,
      isRepair: by.isAuditing,
      isUnlocked: by.isAbandoned,
    };
    const arrive = (isLate: boolean) => {
      for (const doc of docs) this.store({ doc, ...sent, arrivedAt: this.now, isLate });
    };
    // An insert that timed out may still land, at any later time.
    await by.turn(true).catch((error) => {
      this.lateInserts.push({ outlivesProcess: true, pass: () => arrive(true), fail() {} });
      throw error;
    });
    arrive(by.isAbandoned);
    await by.turn();
  }

  protected store(row: Row) {
    if (row.version >= (this.table.get(row.doc._id)?.version ?? 0n)) this.table.set(row.doc._id, row);
  }
}
