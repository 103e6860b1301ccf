import assert from 'node:assert/strict';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { markdownTable } from 'markdown-table';
import { type AnyBulkWriteOperation, type Collection, MongoClient } from 'mongodb';
import pidusage from 'pidusage';
import { CLI, runNode, startNode } from '../../scripts/node-process.js';
import { orderAt } from '../../scripts/sample/orders.js';
import { startMongo } from '../../scripts/servers/mongodb.js';
import { waitFor } from '../../scripts/wait-for.js';
import { DATABASE } from '../dataset.js';
import type { Options } from '../options.js';
import { count, printTarget } from '../report.js';
import type { Rig } from '../rig.js';
import { dropTable, TABLE } from '../table.js';

const CHANGES_PER_SECOND = 2000;
/** Of each write's 40 changes. */
const MIX = { inserts: 16, updates: 20, deletes: 4 };
const PER_WRITE = MIX.inserts + MIX.updates + MIX.deletes;
const POLL = 50;

type Order = { _id: number; write?: number };

const order = (_id: number): Order => ({ ...orderAt(_id), _id, write: -1 });

/** No document is changed twice, so every change has a row of its own to be seen by. */
function changesOf(write: number, documents: number): AnyBulkWriteOperation<Order>[] {
  return Array.from({ length: PER_WRITE }, (_, place) => {
    const _id = write * PER_WRITE + place;
    if (place < MIX.inserts) return { insertOne: { document: order(_id + documents) } };
    if (place < MIX.inserts + MIX.updates)
      return { updateOne: { filter: { _id }, update: { $set: { write } } } };
    return { deleteOne: { filter: { _id } } };
  });
}

/** Keeps to the clock however long the server takes, and notes when each write was sent, which is before its commit. */
async function makeChanges(collection: Collection<Order>, writes: number, sentAt: number[]) {
  const start = performance.now();
  const pending = [];
  for (let write = 0; write < writes; write++) {
    const changes = changesOf(write, writes * PER_WRITE);
    await sleep(Math.max(0, start + (write * PER_WRITE * 1000) / CHANGES_PER_SECOND - performance.now()));
    sentAt[write] = performance.now();
    pending.push(collection.bulkWrite(changes, { ordered: false }));
  }
  await Promise.all(pending);
  return (performance.now() - start) / 1000;
}

async function loadedVersion({ sql }: Rig) {
  const [row] = await sql(`SELECT toString(max(_version)) AS version FROM ${TABLE}`);
  return BigInt(row!.version as string);
}

/** Polls until every change has been seen, and gives each one's delay in seconds. */
async function watch({ sql }: Rig, loaded: bigint, documents: number, sentAt: number[]) {
  const delays = new Map<number, number>();
  // A task writes its batches in the order of their versions, each in one piece.
  let version = loaded;
  for (let heardAt = performance.now(); delays.size < documents; await sleep(POLL)) {
    const rows = await sql(
      `SELECT _id, toString(_version) AS version FROM ${TABLE} WHERE _version > ${version}`,
    );
    const now = performance.now();
    for (const row of rows) {
      const change = Number(row._id) % documents;
      if (!delays.has(change)) delays.set(change, (now - sentAt[Math.floor(change / PER_WRITE)]!) / 1000);
      if (BigInt(row.version as string) > version) version = BigInt(row.version as string);
      heardAt = now;
    }
    assert.ok(now - heardAt < 60_000, `${count(documents - delays.size)} changes never arrived.`);
  }
  return [...delays.values()].sort((a, b) => a - b);
}

/** From a change in a replica set of one member to its row in ClickHouse, with the job's default settings. */
export async function follow(rig: Rig, { followSeconds }: Options) {
  const mongod = await startMongo({ replicas: 1, cacheGB: 1 });
  const mongo = new MongoClient(mongod.url);
  try {
    const documents = followSeconds * CHANGES_PER_SECOND;
    const collection = mongo.db(DATABASE).collection<Order>('follow');
    await collection.insertMany(Array.from({ length: documents }, (_, id) => order(id)));
    const file = join(await mkdtemp(join(rig.folder, 'follow-')), 'follow.json');
    const job = {
      reader: { use: 'mongodb', url: mongod.url, database: DATABASE, collection: 'follow' },
      incremental: { changeStream: true },
      writer: { use: 'clickhouse', url: rig.clickhouse.url, database: 'default', table: TABLE },
    };
    await writeFile(file, JSON.stringify(job));
    await runNode([CLI, 'run', file]);
    const run = startNode([CLI, 'run', file, '--follow', '--json']);
    await waitFor('the first turn', () => run.output.stderr.includes('Following'));

    const sentAt: number[] = [];
    const before = await pidusage(run.pid);
    const loaded = await loadedVersion(rig);
    const [seconds, delays] = await Promise.all([
      makeChanges(collection, documents / PER_WRITE, sentAt),
      watch(rig, loaded, documents, sentAt),
    ]);
    const { ctime, memory } = await pidusage(run.pid);
    run.signal('SIGTERM');
    const { audit } = JSON.parse((await run.done).stdout);
    await runNode([CLI, 'verify', file]);
    await dropTable(rig);

    const [p50, p99, max] = [0.5, 0.99, 1].map((share) => delays[Math.ceil(share * delays.length) - 1]!);
    const figures = [p50!, p99!, max!, (ctime - before.ctime) / 1000].map((each) => each.toFixed(2));
    const table = [
      ['Changes/s', 'p50 s', 'p99 s', 'Max s', 'Node CPU s', 'Final MB'],
      [count(Math.round(documents / seconds)), ...figures, (memory / 2 ** 20).toFixed(0)],
    ];
    console.log(`\n## Following ${count(documents)} changes\n\n${markdownTable(table, { align: 'r' })}\n`);
    printTarget('Delay at the 99th percentile, s', p99!, { atMost: 2 });
    // A change that the stream has lost would still arrive by a repair, and pass the checks above.
    printTarget('Rows that the audit repaired or deleted', audit.repaired + audit.deleted, { atMost: 0 });
  } finally {
    await mongo.close();
    await mongod.stop();
  }
}
