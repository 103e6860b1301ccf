// Takes the manual's picture of the status page, from real jobs on real servers.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MongoClient, type Db } from 'mongodb';
import { writeJob, type PartialJob } from '../test/support/job-file.js';
import { launchChromium } from './chromium.js';
import { clickhouseSql } from './clickhouse-sql.js';
import { CLI, runNode, startNode } from './node-process.js';
import { ROOT } from './paths.js';
import { runScript } from './run-script.js';
import { fill, idAt } from './sample/collection.js';
import { orderAt } from './sample/orders.js';
import { seededRandom } from './sample/random.js';
import { startServices } from './servers/services.js';
import { execute } from './servers/sources.js';
import { tempFolder } from './tether.js';
import { waitFor } from './wait-for.js';

const PICTURE = join(ROOT, 'docs/status-page.png');
const SECONDS = 95;

const JOBS: Record<string, PartialJob & { size?: number }> = {
  orders: { schedule: { every: '3s' } },
  customers: { schedule: { every: '5s' } },
  events: { schedule: { cron: '*/2 * * * * *' }, size: 100_000, speed: { records: 400 } },
  invoices: { schedule: { every: '4s' } },
  payments: {
    schedule: { every: '3s' },
    writer: { columns: { _id: 'String', quantity: 'UInt8', updateDate: 'DateTime64(3)' } },
  },
};

/** Changes documents for a while, and near the end spoils one job and pauses another. */
async function traffic(db: Db, pause: (job: string) => Promise<unknown>) {
  const random = seededRandom(1);
  for (let second = 0; second < SECONDS; second++) {
    for (const name of ['orders', 'customers', 'invoices', 'payments']) {
      const first = random.below(1000);
      const some = { _id: { $gte: idAt(first), $lt: idAt(first + random.below(25) ** 2) } };
      await db.collection(name).updateMany(some, { $currentDate: { updateDate: true } });
    }
    if (second === SECONDS - 25) await pause('invoices');
    if (second === SECONDS - 10)
      await db.collection('payments').insertOne({ _id: idAt(5000), quantity: 300, updateDate: new Date() });
    await sleep(1000);
  }
}

async function photograph(url: string) {
  const browser = await launchChromium();
  try {
    const page = await browser.newPage({ viewport: { width: 1120, height: 400 }, timezoneId: 'UTC' });
    await page.goto(url);
    await page.getByRole('progressbar').first().waitFor();
    await page.screenshot({ path: PICTURE, fullPage: true });
  } finally {
    await browser.close();
  }
  await execute('pngquant', ['--force', '--strip', '--nofs', '--output', PICTURE, PICTURE]).catch(() => {
    console.error('With pngquant on PATH, the picture would be smaller.');
  });
}

await runScript(async () => {
  const { mongodbUrl, clickhouseUrl, stop } = await startServices();
  const database = `tidemark_screenshot_${randomBytes(3).toString('hex')}`;
  const folder = tempFolder('screenshot');
  const mongo = new MongoClient(mongodbUrl);
  const db = mongo.db(database);
  const env = { MONGODB_URL: mongodbUrl, CLICKHOUSE_URL: clickhouseUrl, TIDEMARK_TOKEN: undefined };
  const options = { cwd: folder.path, env };
  let scheduler;
  try {
    for (const [collection, { size = 2000, ...job }] of Object.entries(JOBS)) {
      const file = join(folder.path, `jobs/${collection}.yaml`);
      await fill(db.collection(collection), orderAt, size);
      writeJob(file, database, { ...job, reader: { collection, batchSize: 1000 } });
    }
    const { output } = (scheduler = startNode(
      [CLI, 'schedule', 'jobs', '--listen', '0', '--max-jobs', '4'],
      options,
    ));
    const url = await waitFor('the address', () => /"url":"(.+?)"/.exec(output.stderr)?.[1]);
    console.error(`Running jobs for ${SECONDS} s. The page is at ${url}`);
    await traffic(db, (job) =>
      runNode([CLI, 'pause', job, '--for', '2h', '--reason', 'Moving the table to the new cluster'], options),
    );
    await photograph(url);
  } finally {
    await scheduler?.kill();
    await db.dropDatabase();
    await clickhouseSql(clickhouseUrl)(`DROP DATABASE IF EXISTS ${database} SYNC`);
    await Promise.all([mongo.close(), stop(), folder.remove()]);
  }
});
