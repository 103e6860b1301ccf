import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { listen } from '../../support/listen.js';
import { forThisTest, scenario } from '../../support/scenario.js';
import { dated, ids, refusal, seed, succeed } from '../../support/steps.js';

test("the credentials of a job's URL can come from the environment", async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const text = readFileSync(s.job());
  const seen: unknown[] = [];
  const server = createServer(({ url, headers }, response) => {
    seen.push([url, headers.authorization]);
    response.end(text);
  });
  const { host } = forThisTest(await listen(server));
  const url = `http://etl:\${JOB_PASSWORD}@${host}/orders.yaml?at=a%20b&token=\${JOB_TOKEN}`;
  expect(await refusal(s, url)).toContain('the variable JOB_PASSWORD is not set');

  Object.assign(s.env, { JOB_PASSWORD: 'hunter/2', JOB_TOKEN: 'hunter&3' });
  await succeed(s, url);
  expect(seen).toEqual([['/orders.yaml?at=a%20b&token=hunter%263', `Basic ${btoa('etl:hunter/2')}`]]);
  expect(await ids(s)).toEqual([1]);
});
