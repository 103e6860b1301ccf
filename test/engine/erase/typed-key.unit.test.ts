import { deserialize, EJSON, serialize, Decimal128, Double, Int32, Long } from 'bson';
import { describe, expect, test } from 'vitest';
import { dueBefore } from '../../../src/engine/erase/erase-deleted.js';
import { parseKeyFile } from '../../../src/engine/erase/key-file.js';
import { comparableKey, readKey } from '../../../src/engine/erase/typed-key.js';

const HEX = '65a1b2c3d4e5f60718293a4b';
const UUID = '3b241101-e2bb-4255-8caf-4136c566a962';

/** The readings that are meant, as Extended JSON. */
const read = (text: string, shape: object = {}) =>
  readKey({ text, place: '--id' }, { key: ['_id'], ...shape })
    .filter(({ isMeant }) => isMeant)
    .map(({ key }) => EJSON.serialize(deserialize(key, { promoteValues: false }), { relaxed: false }));

describe('a typed key', () => {
  test.each([
    [HEX, [{ $oid: HEX }, HEX]],
    [`ObjectId("${HEX}")`, [{ $oid: HEX }]],
    [`ObjectId(${HEX.toUpperCase()})`, [{ $oid: HEX }]],
    [`{"$oid": "${HEX}"}`, [{ $oid: HEX }]],
    [`{"_id": {"$oid": "${HEX}"}, "name": "Ann"}`, [{ $oid: HEX }]],
    [`"${HEX}"`, [{ $oid: HEX }, HEX]],
    ['42', [{ $numberInt: '42' }, '42']],
    ['042', ['042']],
    ['Long("42")', [{ $numberInt: '42' }]],
    ['{"_id": 9007199254740993}', [{ $numberLong: '9007199254740993' }]],
    [`UUID('${UUID}')`, [{ $binary: { base64: 'OyQRAeK7QlWMr0E2xWapYg==', subType: '04' } }]],
    ["o'brien(1)", ["o'brien(1)"]],
    ['" padded "', [' padded ']],
    ['{"shop": 1, "no": "a"}', [{ shop: { $numberInt: '1' }, no: 'a' }]],
    ['ObjectId(123)', []],
  ])('%s', (text, values) => {
    expect(read(text)).toEqual(values.map((_id) => ({ _id })));
  });

  test('in quotes is only a string where the keys have several types', () => {
    expect(read('"42"', { keyTypes: ['number', 'string'] })).toEqual([{ _id: '42' }]);
  });

  test('has the type of its field in a schema', () => {
    const shape = { key: ['id'], schema: [{ name: 'id', type: 'int64' }] };
    expect(read('42', shape)).toEqual([{ id: { $numberInt: '42' } }]);
    expect(read('ann', shape)).toEqual([]);
  });

  test('of several fields must name them all, in any order', () => {
    const shape = { key: ['a', 'b'] };
    expect(JSON.stringify(read('{"b": "y", "a": "x"}', shape))).toBe('[{"a":"x","b":"y"}]');
    expect([read('x', shape), read('{"a": "x"}', shape)]).toEqual([[], []]);
  });

  test('that is broken JSON is refused', () => {
    expect(() => read('{"$oid": 1')).toThrow('--id: {"$oid": 1 is no valid Extended JSON');
  });

  test('equals the same number of any type, and no string', () => {
    const comparable = (_id: unknown) => comparableKey(Buffer.from(serialize({ _id })));
    const numbers = [new Int32(50), Long.fromInt(50), new Double(50), Decimal128.fromString('50.00')];
    expect(new Set(numbers.map(comparable)).size).toBe(1);
    expect([comparable('50'), comparable(5)]).not.toContain(comparable(50));
  });
});

describe('a file of keys', () => {
  const texts = (bytes: Buffer) => parseKeyFile(bytes, 'keys.txt').map(({ text }) => text);

  test.each([
    ['plain', Buffer.from('1\n2\n')],
    ['with a mark, CRLF, spaces and empty lines', Buffer.from('\uFEFF 1 \r\n\r\n2\t\r\n\r\n')],
    ['in UTF-16', Buffer.from('\uFEFF1\r\n2', 'utf16le')],
    ['with a heading', Buffer.from('"_id"\n1\n2')],
    ['as a JSON array', Buffer.from('[\n  1,\n  2\n]\n')],
  ])('%s', (_, bytes) => {
    expect(texts(bytes)).toEqual(['1', '2']);
  });

  test('names the line of a byte that is no UTF-8', () => {
    expect(() => texts(Buffer.from('a\nb\xe9\n', 'latin1'))).toThrow('keys.txt:2');
  });
});

test('deleted documents fall due once a day, and never early', () => {
  const [hour, day] = [3_600_000, 86_400_000];
  const times = [0, hour, 23 * hour, day].map((time) => dueBefore(100 * day + time, 30 * day));
  expect(times).toEqual([70 * day, 70 * day, 70 * day, 71 * day]);
  expect(dueBefore(10.5 * hour, hour)).toBe(9 * hour);
});
