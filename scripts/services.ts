// `npm run services [-- mysql postgres]`: keeps a MongoDB, a ClickHouse and those named up until it is interrupted.
import { runScript } from './run-script.js';
import { SQL_KINDS, startServices, startSqlService } from './servers/services.js';

await runScript(async () => {
  const { mongodbUrl, clickhouseUrl } = await startServices();
  const variables = [`MONGODB_URL='${mongodbUrl}'`, `CLICKHOUSE_URL='${clickhouseUrl}'`];
  for (const kind of SQL_KINDS.filter((each) => process.argv.includes(each)))
    variables.push(`${kind.toUpperCase()}_URL='${(await startSqlService(kind)).url}'`);
  console.log(`The servers are up. Ctrl-C stops those that were started here, and removes their data.

To run jobs against them:
  export ${variables.join(' ')}

To have the tests and the demo use them:
  export ${variables.map((variable) => `TEST_${variable}`).join(' ')}`);
});
