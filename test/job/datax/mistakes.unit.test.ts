import { expect, test } from 'vitest';
import { load, refusal } from '../files.js';
import { dataxText, fileWriter, mongoReader, mongoWriter, type Parts, sqlReader, sqlWriter } from './jobs.js';

test("all mistakes come in one pass, with DataX's key and its line, and each once", async () => {
  const text = `{ "job": {
    "setting": { "speed": { "channel": "many" },
      "incremental": { "cursor": "at", "lookbak": "1m" } },
    "content": [{
      "reader": { "name": "mongodbreader", "parameter": {
        "address": ["db"], "dbName": "shop", "*userPassword": "c2VjcmV0",
        "collectionName": "orders", "query": "{ a: ",
        "column": [{ "name": "a" }] } },
      "transformer": [{ "name": "dx_substr", "parameter": { "columnIndex": 0,
        "paras": ["one", "2"] } }],
      "writer": { "name": "mysqlwriter", "parameter": { "column": ["a", "b"],
        "connection": [{ "jdbcUrl": "jdbc:oracle:thin:etl/hunter2@db", "table": ["t"] }] } }
    }] } }`;

  const message = await refusal({ 'job.json': text });

  expect(
    [...message.matchAll(/job.json:(\d+): `(.*?)`/g)].map(([, line, key]) => `${line} ${key}`).sort(),
  ).toEqual([
    '10 job.content.0.transformer.0.parameter.paras.0',
    '11 job.content.0.writer.parameter.column',
    '12 job.content.0.writer.parameter.connection.0.jdbcUrl',
    '2 job.setting.speed.channel',
    '3 job.setting.incremental.lookbak',
    '6 job.content.0.reader.parameter.*userPassword',
    '7 job.content.0.reader.parameter.query',
  ]);
  expect(message).toContain('"userPassword": "${NAME}"');
  expect(message).not.toMatch(/hunter2|c2VjcmV0/);
});

test.each<[Parts, RegExp]>([
  [{ content: [] }, /`job.content` is missing/],
  [{ content: [{ reader: mongoReader() }] }, /`job.content.0.writer` is missing/],
  [{ reader: { name: 'oraclereader' } }, /name` names nothing .* it has mongodbreader/],
  [{ writer: { name: 'mysqlWriter' } }, /did you mean `mysqlwriter`/],
  [
    { transformer: [{ name: 'dx_groovy', parameter: { code: 'return record' } }] },
    /Groovy.*export default.*"name": "script"/,
  ],
  [
    { transformer: [{ name: 'dx_replace', parameter: { columnIndex: 0, paras: ['a', 'b'] } }] },
    /paras` must be a list of 3/,
  ],
  [
    { transformer: [{ name: 'dx_filter', parameter: { columnIndex: 2, paras: ['=', 'b'] } }] },
    /columnIndex` must be below 2/,
  ],
  [{ setting: { errorLimit: { record: 1, percentage: 5 } } }, /percentage` must be from 0 to 1/],
  [{ common: { column: { timeZone: 'Mars' } } }, /`common.column.timeZone` must be a time zone/],
  [{ reader: mongoReader({ column: [{ name: 'a', type: 'array' }] }) }, /splitter` is missing/],
  [{ reader: sqlReader('mysql', {}, { querySql: ['select 1'] }) }, /one of `table` and `querySql`/],
  [{ reader: sqlReader('mysql', {}, { table: ['t[0-99999999999]'] }) }, /more than 10,000 tables/],
  [{ writer: sqlWriter('mysql', {}, { table: ['a', 'b'] }) }, /names 2 tables for the reader's 1/],
  [
    { writer: sqlWriter('mysql', { preSql: ['delete from log'] }, { table: ['other.t'] }) },
    /preSql.0` would run in the table's database/,
  ],
  [{ writer: mongoWriter({ preSql: { type: 'remove' } }) }, /needs `json` or `item`/],
  [
    { writer: mongoWriter({ preSql: { type: 'remove', item: [{ name: 'a' }] } }) },
    /item.0.value` is missing/,
  ],
  [{ writer: fileWriter({ compress: 'bzip2' }) }, /compress` must be gzip/],
])('refuses %j', async (parts, message) => {
  expect(await refusal({ 'job.json': dataxText(parts) })).toMatch(message);
});

test('what is ignored is a warning', async () => {
  const text = dataxText({
    setting: { speed: { bytes: 1 } },
    reader: sqlReader(
      'mysql',
      { wher: 'a', fetchSize: 5 },
      { jdbcUrl: 'jdbc:mysql://db/a?useUnicode=true&odd=1' },
    ),
    writer: mongoWriter({ upsertInfo: {}, dryRun: true }),
  }).replace('"bytes"', '"bytes": 2, "bytes"');

  const { findings } = await load({ 'job.json': text });

  expect(findings.map(({ message, fix }) => `${message} ${fix}`)).toEqual(
    [
      /bytes` is given twice/,
      /:5: `job.setting.speed.bytes` is not a known key.* `byte`\?/,
      /parameters odd,/,
      /wher` .* `where`\?/,
      /upsertInfo` is ignored/,
      /dryRun` does nothing/,
    ].map((each) => expect.stringMatching(each)),
  );
});
