// `npm run bench`: prints its results as Markdown, and its progress to standard error.
import { availableParallelism, cpus, totalmem } from 'node:os';
import { runScript } from '../scripts/run-script.js';
import { parseOptions } from './options.js';
import { startRig, type Rig } from './rig.js';
import { SCENARIOS } from './scenarios/index.js';

async function describeMachine({ mongo, sql }: Rig) {
  const mongodb = await mongo.db('admin').command({ buildInfo: 1 });
  const [clickhouse] = await sql('SELECT version() AS version');
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${hardware}. Node ${process.versions.node}, MongoDB ${mongodb.version}, ClickHouse ${clickhouse!.version}.`;
}

await runScript(async () => {
  const options = parseOptions();
  const rig = await startRig(options.cacheGb);
  try {
    console.log(`${await describeMachine(rig)} Medians of ${options.repeats}.`);
    for (const name of options.scenarios) await SCENARIOS[name](rig, options);
  } finally {
    await rig.stop();
  }
});
