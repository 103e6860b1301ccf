// What a careful engineer would write without Tidemark: driver objects into JSONEachRow, in large
// batches, reading the next batch while the last one is inserted.
import { createClient } from '@clickhouse/client';
import { MongoClient } from 'mongodb';

const BATCH_SIZE = 10_000;

const { mongodbUrl, database, collection, clickhouseUrl, table, columns } = JSON.parse(process.argv[2]);

const mongo = new MongoClient(mongodbUrl);
const clickhouse = createClient({
  url: clickhouseUrl,
  clickhouse_settings: { async_insert: 0, date_time_input_format: 'best_effort', precise_float_parsing: 1 },
});

const fields = columns.map(({ name, from, type }) => ({
  name,
  path: from.split('.'),
  isDecimal: type.startsWith('Decimal'),
}));

/** Ids and dates turn into JSON strings by themselves, and ClickHouse keeps an object as its text. */
function toRow(document) {
  const row = {};
  for (const { name, path, isDecimal } of fields) {
    let value = document;
    for (const key of path) value = value[key];
    row[name] = isDecimal ? value.toString() : value;
  }
  return row;
}

let rows = [];
let inserting;

async function flush() {
  await inserting;
  inserting = clickhouse.insert({ table, values: rows, format: 'JSONEachRow' });
  rows = [];
}

for await (const document of mongo.db(database).collection(collection).find().batchSize(BATCH_SIZE)) {
  if (rows.push(toRow(document)) === BATCH_SIZE) await flush();
}
await flush();
await inserting;
await Promise.all([mongo.close(), clickhouse.close()]);
