// `npm run services`: keeps a MongoDB and a ClickHouse up until it is interrupted.
import { runScript } from './run-script.js';
import { startServices } from './servers/services.js';

await runScript(async () => {
  const { mongodbUrl, clickhouseUrl } = await startServices();
  console.log(`MongoDB and ClickHouse are up. Ctrl-C stops those that were started here, and removes their data.

To run jobs against them:
  export MONGODB_URL='${mongodbUrl}' CLICKHOUSE_URL='${clickhouseUrl}'

To have the tests and the demo use them:
  export TEST_MONGODB_URL='${mongodbUrl}' TEST_CLICKHOUSE_URL='${clickhouseUrl}'`);
});
