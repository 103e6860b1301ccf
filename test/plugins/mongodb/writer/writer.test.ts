import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import {
  Binary,
  BSON,
  Decimal128,
  type Document,
  Double,
  Int32,
  Long,
  MongoClient,
  ObjectId,
  Timestamp,
} from 'mongodb';
import { expect, inject, onTestFinished, test } from 'vitest';
import { writer as plugin } from '../../../../plugins/mongodb/writer/index.js';
import {
  Batch,
  type InspectRequest,
  type SinkContext,
  type StreamInfo,
} from '../../../../src/plugin/index.js';

interface Setup extends Record<string, unknown> {
  stream?: Partial<StreamInfo>;
  request?: Partial<InspectRequest>;
}

/** A database for the current test, in which the stream `t` goes to the collection `t`. */
function direct() {
  const [url, database] = [inject('mongodbUrl'), `tidemark_test_${randomBytes(6).toString('hex')}`];
  const client = new MongoClient(url);
  const db = client.db(database);
  onTestFinished(() => db.dropDatabase().then(() => client.close()));

  async function inspect({ stream, request, ...options }: Setup = {}) {
    const context = { job: 'job', directory: '.', timeout: 60_000 };
    const writer = plugin.create(plugin.options.parse({ url, database, ...options }), context);
    onTestFinished(() => writer.close());
    const source = { address: 'source', name: 'shop.t', instance: null };
    const destination = await writer.inspect({
      stream: { name: 't', source, filter: null, key: ['_id'], findings: [], ...stream },
      label: 't',
      ...request,
    } as InspectRequest);
    return { writer, destination };
  }

  async function open({ isReplay, ...setup }: Setup = {}) {
    const { writer, destination } = await inspect(setup);
    const fatal = destination.findings.find(({ level }) => level === 'fatal');
    if (fatal) throw new Error(fatal.message);
    return writer.open((await destination.prepare()).layout, {
      run: { isReplay },
    } as SinkContext);
  }

  return {
    db,
    inspect,
    open,
    load: async (rows: Document[], setup?: Setup) => (await open(setup)).write(Batch.from(rows)),
    stored: (name = 't', options = {}) =>
      db
        .collection(name)
        .find({}, { sort: { _id: 1 }, ...options })
        .toArray(),
  };
}

test('documents arrive byte for byte, and those that cannot are rejected alone', async () => {
  const d = direct();
  await d.db.createCollection('t', { validator: { bad: { $exists: false } } });
  const odd = new Map<string, unknown>([
    ['_id', 1],
    ['9', new Double(1)],
    ['1', new Timestamp(0n)],
    ['s', 'é'],
  ]);
  const bytes = Buffer.from(Batch.encode(odd));
  bytes[bytes.length - 3] = 0xff;
  const deep = Array.from({ length: 300 }).reduce((inner) => ({ inner }), 1);
  const misfits = [
    { _id: 2, bad: 1 },
    { _id: [3] },
    { $set: { a: 1 }, _id: 4 },
    { _id: 5, deep },
    { _id: 6, big: 'x'.repeat(2 ** 24) },
  ];
  for (const mode of ['insert', 'upsert']) {
    await d.db.collection('t').deleteMany({});
    const { rejections } = await d.load([...misfits, bytes], { mode });
    // An insert can store a name that starts with $.
    expect(rejections!.map(({ row }) => row).sort()).toEqual(
      mode === 'insert' ? [0, 1, 3, 4] : [0, 1, 2, 3, 4],
    );
    expect((await d.stored('t', { raw: true }))[0]).toEqual(bytes);
  }
});

test("another source's key becomes _id, finds its index, or is refused", async () => {
  const d = direct();
  const stream = { key: ['a', 'b'] };
  const sink = await d.open({ stream });
  await sink.write(
    Batch.from([
      { a: 1, b: 1, n: 1 },
      { a: 1, b: 2 },
    ]),
  );
  const { rejections } = await sink.write(
    Batch.from([
      { a: 1, b: 1, n: 2 },
      { a: 1, b: null },
    ]),
  );
  expect(rejections).toMatchObject([{ row: 1, field: 'b' }]);
  await sink.delete!(Batch.from([{ a: 1, b: 2 }]));
  expect(await d.stored()).toEqual([{ _id: { a: 1, b: 1 }, a: 1, b: 1, n: 2 }]);

  const own = { stream: { key: ['id'] }, collection: 'own' };
  const { insertedId } = await d.db.collection('own').insertOne({ id: 1 });
  await expect(d.open(own)).rejects.toThrow('would add a second one');
  await d.db.collection('own').createIndex({ id: 1 }, { unique: true });
  await d.load([{ id: 1, n: 2 }], own);
  expect(await d.stored('own')).toEqual([{ _id: insertedId, id: 1, n: 2 }]);

  await d.load([{ sku: 'a' }, { sku: { $ne: null } }], {
    stream: { key: [] },
    key: 'sku',
    collection: 'skus',
  });
  expect(await d.stored('skus')).toHaveLength(2);
  expect((await d.db.collection('skus').indexes())[1]).toMatchObject({ key: { sku: 1 }, unique: true });
});

test('a replay passes over its own documents, and no others', async () => {
  const d = direct();
  await d.db.collection('t').createIndex({ sku: 1 }, { unique: true });
  const rows = [{ sku: 1, _id: 1 }, { sku: Long.MAX_VALUE }];
  const insert = { mode: 'insert' };
  await d.load(rows, insert);
  expect((await d.inspect(insert)).destination.resendHazard).not.toBeNull();
  expect((await d.load(rows, insert)).rejections).toHaveLength(2);
  const { rejections } = await d.load([...rows, { sku: 1, _id: 2 }, { sku: 3 }], {
    ...insert,
    isReplay: true,
  });
  expect(rejections).toMatchObject([{ row: 2, reason: expect.stringContaining('duplicate key') }]);
  expect(await d.stored()).toHaveLength(3);
});

test('streams that share a collection keep their own documents', async () => {
  const d = direct();
  const from = (label: string) => ({ request: { label, manyReaders: true } });
  await d.load([{ _id: 1, n: 1 }], from('us/t'));
  expect((await d.inspect(from('us/t'))).destination.empty).toBe(false);
  expect((await d.inspect(from('eu/t'))).destination.empty).toBe(true);
  const eu = await d.open(from('eu/t'));
  await eu.write(Batch.from([{ _id: 1, n: 2 }]));
  expect(await d.stored()).toHaveLength(2);
  await eu.delete!(Batch.from([{ _id: 1 }]));
  expect(await d.stored()).toEqual([{ _id: { _source: 'job/us/t', _id: 1 }, n: 1 }]);
});

test('fields are converted exactly, or their document is rejected', async () => {
  const d = direct();
  const id = new ObjectId();
  const cases: [field: object, given: unknown, stored: unknown, misfit: unknown][] = [
    [{ type: 'int32' }, '42', new Int32(42), '2147483648'],
    [{ type: 'int64' }, new Decimal128('9223372036854775807'), Long.MAX_VALUE, 1.5],
    [{ type: 'double' }, '19.99', new Double(19.99), Long.MAX_VALUE],
    [{ type: 'decimal' }, '1.50', new Decimal128('1.50'), '1'.repeat(35)],
    [{ type: 'boolean' }, 'TRUE', true, 2],
    [{ type: 'timestamp' }, '02/01/2026', new Date('2026-01-01T16:00Z'), '2026-01-01T00:00:00.000001Z'],
    [{ type: 'objectId' }, id.toHexString(), id, 'twelve bytes'],
    [{ type: 'bytes' }, 'ab', new Binary(Buffer.from('ab')), 5],
    [
      { type: 'json' },
      '{"n":9223372036854775807,"d":{"$date":0}}',
      { n: Long.MAX_VALUE, d: new Date(0) },
      '{',
    ],
    [{ type: 'array', split: '|', items: 'int32' }, '1|2', [new Int32(1), new Int32(2)], '1|x'],
    [{ type: 'array', split: { regex: '[,;]' } }, 'a,b;c', ['a', 'b', 'c'], 5],
    [{ type: 'int32' }, '', null, 'x'],
  ];
  const row = Object.fromEntries(cases.map(([, given], n) => [`c${n}`, given]));
  const setup = {
    stream: { key: [], schema: Object.keys(row).map((name) => ({ name, type: 'any' as const })) },
    fields: cases.map(([field], n) => ({ name: `f${n}`, ...field })),
    ...{ byPosition: true, emptyAsNull: true, timezone: 'Asia/Shanghai', formats: { date: 'dd/MM/yyyy' } },
  };
  const misfits = cases.map(([, , , misfit], n) => ({ ...row, [`c${n}`]: misfit }));
  const { rejections, converted } = await d.load([row, ...misfits], setup);
  expect(rejections!.map(({ field }) => field)).toEqual(Object.keys(row));
  expect(converted).toEqual({ 'f11: empty text taken as null': 1 });
  expect(await d.stored('t', { promoteValues: false, projection: { _id: 0 } })).toEqual([
    Object.fromEntries(cases.map(([, , stored], n) => [`f${n}`, stored])),
  ]);
  const rounded = await d.load([misfits[1]!], { ...setup, onLoss: 'round' });
  expect(rounded).toMatchObject({ rejections: [], converted: { 'f1: rounded': 1 } });
});

test('`truncate` drops the fraction of an integer field, and of no key', async () => {
  const d = direct();
  const fields = ['_id', 'n'].map((name) => ({ name, type: 'int32' }));
  const rows = [
    { _id: 1, n: 2.7 },
    { _id: 2, n: '-2.7' },
    { _id: 2.5, n: 0 },
  ];
  const result = await d.load(rows, { fields, onLoss: ['round', 'truncate'] });
  expect(result).toMatchObject({ rejections: [{ field: '_id' }], converted: { 'n: truncated': 2 } });
  expect(await d.stored()).toEqual([
    { _id: 1, n: 2 },
    { _id: 2, n: -2 },
  ]);
});

test('a driver whose internals have changed fails the write, and stores nothing wrong', async () => {
  const d = direct();
  const internals = createRequire(import.meta.url)('mongodb/lib/cmap/commands.js');
  const { DocumentSequence } = internals;
  onTestFinished(() => void Object.assign(internals, { DocumentSequence }));
  const pushing = (change: (document: Document, bytes: Uint8Array) => Uint8Array) =>
    class extends DocumentSequence {
      push(document: Document, bytes: Uint8Array) {
        return super.push(document, change(document, bytes));
      }
    };
  const rows = [{ _id: 1 }, { _id: 2 }];

  for (const changed of [pushing((document) => BSON.serialize(document)), undefined]) {
    internals.DocumentSequence = changed;
    await expect(d.load(rows, { mode: 'insert' })).rejects.toThrow('version of the mongodb package');
  }
  await expect((await d.inspect()).writer.connect!()).rejects.toThrow('version of the mongodb package');
  expect(await d.stored()).toEqual([]);

  let pushed = 0;
  internals.DocumentSequence = pushing((_, bytes) => (pushed++ ? Buffer.of() : bytes));
  await expect(d.load(rows)).rejects.toThrow('stored 1 of 2');
});
