// What the engine counts on from every reader. A new one in the catalog fails here until it has a place.
import { describe, expect, onTestFinished, test } from 'vitest';
import { readers } from '../../../plugins/catalog.js';
import { Batch, dateCursor, type Reader, SyncError, timeOf } from '../../../src/plugin/index.js';
import { scenario } from '../../support/index.js';
import { at, range } from '../../support/steps.js';
import { PLACES } from './places.js';

const NOTE = 'naïve "订单" 😀';
/** Four rows share each time. */
const ROWS = range(40).map((id) => ({ id, note: NOTE, at: at(Math.floor(id / 4)) }));
const CONTEXT = { run: {}, shared: {} };

const plain = (value: unknown) => JSON.parse(JSON.stringify(value));
const idsIn = (batches: Batch[]) => batches.flatMap((batch) => [...batch.rows()].map(({ id }) => Number(id)));
const sorted = (ids: number[]) => ids.toSorted((a, b) => a - b);

async function all(batches: AsyncIterable<Batch>) {
  const read = [];
  for await (const batch of batches) read.push(batch);
  return read;
}

describe.each(Object.keys(readers))('the %s reader', (name) => {
  async function setUp() {
    const s = await scenario();
    const place = await PLACES[name]!(s);
    const options = { ...place.options, ...(await place.fill(ROWS)) };
    const plugin = await readers[name]!();
    const open = (more?: object): Reader => {
      const context = { job: 'conformance', directory: s.folder, timeout: 30_000 };
      const reader = plugin.create(plugin.options.parse({ ...options, ...more }), context);
      onTestFinished(() => reader.close?.());
      return reader;
    };
    const reader = open();
    const [stream] = await reader.streams();
    const read = (from: Reader, request: object) =>
      all(from.read(stream, { batchLimit: { records: 7 }, ...plain(request) }, CONTEXT));
    return { place, open, reader, stream, read, info: await reader.describe(stream) };
  }

  test('gives each row once over its slices, and from any position all that follows, in a new process too', async () => {
    const { open, reader, stream, read, info } = await setUp();
    expect(plain(await open().describe(stream))).toEqual(plain(info));

    for (const channels of [1, 3]) {
      const slices = await reader.split(stream, { channels });
      const batches = (await Promise.all(slices.map(({ range }) => read(reader, { range })))).flat();
      expect(sorted(idsIn(batches))).toEqual(range(40));
      expect(new Set(batches.flatMap((batch) => [...batch.rows()].map(({ note }) => note)))).toEqual(
        new Set([NOTE]),
      );
      expect(Math.max(...batches.map(({ length }) => length))).toBeLessThanOrEqual(7);
    }

    let resumes = 0;
    const other = open();
    for (const { range } of await reader.split(stream, { channels: 1 })) {
      const batches = await read(reader, { range });
      for (const [index, { marks }] of batches.entries()) {
        if (marks.position === undefined) continue;
        const rest = idsIn(batches.slice(index + 1));
        const resumed = idsIn(await read(other, { range, position: marks.position }));
        expect(resumed).toEqual(marks.repeats ? expect.arrayContaining(rest) : rest);
        resumes++;
      }
    }
    expect(resumes > 1).toBe(info.resumeHazard === undefined);
  });

  test('keeps to a window and finds rows by key, if it offers to', async () => {
    const { reader, stream, read, info } = await setUp();
    expect(reader.survey !== undefined).toBe(name !== 'file' && name !== 'generate');
    if (!reader.survey) return;

    const ceiling = () => dateCursor(+at(8));
    const { type, bound } = await reader.survey(stream, { field: 'at', ceiling });
    expect([type, timeOf(bound)]).toEqual(['date', +at(8)]);

    const window = { field: 'at', from: dateCursor(+at(2)), before: dateCursor(+at(7)) };
    const within = async (chosen: object) => {
      const slices = await reader.split(stream, { window: chosen, channels: 2 });
      return (
        await Promise.all(slices.map(({ range }) => read(reader, { range, cursor: 'at', bound })))
      ).flat();
    };
    expect(sorted(idsIn(await within(window)))).toEqual(range(20, 8));
    expect(sorted(idsIn(await within({ ...window, before: undefined })))).toEqual(range(32, 8));

    const keys = Batch.from([3, 99, 17].map((id) => ({ [info.key[0]!]: id })));
    expect(sorted(idsIn(await all(reader.lookup!(stream, keys, {}))))).toEqual([3, 17]);
  });

  test('cuts a stream into ranges that hold each row once, and counts them, if it offers to', async () => {
    const { reader, stream, read, info } = await setUp();
    expect(info.expiry).toBeUndefined();
    expect(info.hasOrderedKey ?? false).toBe(name === 'mongodb');
    if (!info.hasOrderedKey) return;

    const ranges = reader.keyRanges!;
    const parts = [];
    let from: string | undefined;
    do {
      const keys = { from, before: await ranges.cut(stream, { from }, 15) };
      const ids = sorted(idsIn(await read(reader, { range: ranges.slice(keys) })));
      expect(await ranges.count(stream, keys)).toBe(ids.length);
      parts.push(ids);
      from = keys.before;
    } while (from !== undefined);
    expect(parts).toEqual([range(15), range(15, 15), range(10, 30)]);
  });

  test('can be left in mid-read, calls an outage transient and a missing source not, and goes on after both', async () => {
    const { place, open, reader, stream, read } = await setUp();
    const [{ range: slice }] = await reader.split(stream, { channels: 1 });
    const whole = idsIn(await read(reader, { range: slice }));
    const kindOf = (work: Promise<unknown>) =>
      work.then(
        () => 'no error',
        (error) => SyncError.from(error).kind,
      );

    for await (const batch of reader.read(stream, { range: slice, batchLimit: { records: 2 } }, CONTEXT))
      if (batch) break;
    if (place.proxy) {
      place.proxy.down();
      expect(await kindOf(read(reader, { range: slice }))).toBe('transient');
      place.proxy.up();
    }
    if (place.absent) {
      const lost = open(place.absent);
      expect(await kindOf(lost.streams().then(([each]) => lost.describe(each)))).toBe('refused');
    }

    await expect
      .poll(async () => idsIn(await read(reader, { range: slice })), { timeout: 60_000 })
      .toEqual(whole);
  });
});
