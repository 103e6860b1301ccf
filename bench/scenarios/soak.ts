import assert from 'node:assert/strict';
import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { markdownTable } from 'markdown-table';
import { CLI, startNode } from '../../scripts/node-process.js';
import { waitFor } from '../../scripts/wait-for.js';
import { DATABASE } from '../dataset.js';
import type { Options } from '../options.js';
import { count } from '../report.js';
import type { Rig } from '../rig.js';
import { dropTable, TABLE } from '../table.js';

const STAGES = 5;
const DOCUMENTS = 100;

function childrenOf(pid: number) {
  return readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
}

function residentMB(pid: number) {
  return Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;
}

function sockets(pid: number) {
  return readdirSync(`/proc/${pid}/fd`).filter((fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`).startsWith('socket:');
    } catch {
      return false; // It was closed meanwhile.
    }
  }).length;
}

/** One scheduler through thousands of runs, under writes and scrapes. It reads /proc, so it needs Linux. */
export async function soak(rig: Rig, { runs }: Options) {
  const collection = rig.mongo.db(DATABASE).collection<{ _id: number }>('soak');
  await collection.drop();
  await collection.createIndex({ updateDate: 1, _id: 1 });
  const change = (_id: number) =>
    collection.updateOne({ _id }, { $currentDate: { updateDate: true } }, { upsert: true });
  await change(0);
  const folder = await mkdtemp(join(rig.folder, 'soak-'));
  const job = {
    reader: { use: 'mongodb', url: rig.mongod.url, database: DATABASE, collection: 'soak' },
    incremental: { cursor: 'updateDate' },
    writer: { use: 'clickhouse', url: rig.clickhouse.url, database: 'default', table: TABLE },
    schedule: { every: '100ms' },
  };
  await writeFile(join(folder, 'soak.json'), JSON.stringify(job));

  const { pid, output, kill } = startNode([CLI, 'schedule', folder, '--listen', '127.0.0.1:0']);
  const url = await waitFor('its URL', () => /http:\/\/127[\d.:]+/.exec(output.stderr)?.[0]);
  const finished = () => output.stdout.split('\n').length - 1;
  const runners = new Set<number>();
  const rows: string[][] = [];
  let changes = 0;
  for (let stage = 1; stage <= STAGES; stage++) {
    const most = [0, 0, 0];
    while (finished() < (runs * stage) / STAGES) {
      await Promise.all([
        change(changes++ % DOCUMENTS),
        fetch(`${url}/metrics`).then((reply) => reply.text()),
        sleep(250),
      ]);
      const children = childrenOf(pid);
      for (const child of children) runners.add(child);
      const total = (of: (pid: number) => number) => children.reduce((sum, child) => sum + of(child), 0);
      [residentMB(pid), total(residentMB), sockets(pid) + total(sockets)].forEach((value, index) => {
        most[index] = Math.max(most[index]!, value);
      });
    }
    const stateKB = statSync(join(folder, 'state/sync.db')).size / 1024;
    rows.push([finished(), ...most, stateKB].map((value) => count(Math.round(value))));
    console.error(`  ${finished()} runs`);
  }
  await kill();
  assert.doesNotMatch(output.stdout, /failed/);
  await dropTable(rig);

  const headings = ['Runs', 'Scheduler MB', 'Runner MB', 'Sockets', 'State KB'];
  console.log(
    `\n## A scheduler, by the peak of each stage\n\n${markdownTable([headings, ...rows], { align: 'r' })}\n`,
  );
  console.log(`- Runner processes used: ${runners.size}`);
}
