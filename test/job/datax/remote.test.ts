import { readFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import { expect, test } from 'vitest';
import { loadJob } from '../../../src/job/load.js';
import { download } from '../../../src/job/file/read.js';
import { jobNameFromUrl, displayUrl } from '../../../src/job/file/location.js';
import { listen } from '../../support/listen.js';
import { forThisTest, scenario } from '../../support/scenario.js';
import { JOB } from '../files.js';
import { dataxText, fileWriter } from './jobs.js';

const serve = async (listener: RequestListener) => forThisTest(await listen(createServer(listener))).host;

test('a job runs from a URL, with its state and files under the working directory', async () => {
  const { cli, folder } = await scenario();
  const host = await serve((request, response) => {
    if (request.headers.authorization !== `Basic ${btoa('etl:hunter/2')}`) response.statusCode = 401;
    response.end(dataxText({ writer: fileWriter({ odd: 1 }) }));
  });
  const url = `http://etl:hunter%2F2@${host}/jobs/daily.json?sig=hunter3`;

  const run = await cli(['run', url, url.replace('etl', 'other'), '--json']);
  const runs = await cli(['runs', url]);

  expect(run.json).toMatchObject({
    job: 'daily',
    status: 'succeeded',
    written: 2,
    state: `${folder}/state/sync.db`,
  });
  expect(run.stdout).toContain(
    `Cannot fetch the job http://${host}/jobs/daily.json: the server answered 401.`,
  );
  expect(runs.stdout).toContain('succeeded');
  expect(run.stdout + run.stderr + runs.stdout).not.toContain('hunter');
  expect(readFileSync(`${folder}/out/rows__data`, 'utf8')).toBe('a,1\na,1\n');
});

test('its size and its time are limited, and it may run no code', async () => {
  const host = await serve(({ url }, response) => {
    const more = () => void response.write(' '.repeat(1 << 16), (error) => error ?? more());
    if (url === '/endless') more();
    else if (url === '/slow') response.write('{');
    else
      response.end(
        `${JOB}extends: base.yaml\ntransform: [{ use: ./mine.js }, { use: script, file: a.js }]\nhooks: { beforeCheck: { use: command, run: date } }`,
      );
  });

  await expect(loadJob(`http://${host}/endless`)).rejects.toThrow('larger than 1 MiB');
  await expect(download(`http://${host}/slow`, 50)).rejects.toThrow('took more than 0.05s');
  await expect(loadJob(`http://${host}/a.yaml`)).rejects.toThrow(
    /:10: `extends` builds.*\n.*`transform.0.use` runs code.*\n.*`transform.1.use` runs code.*\n.*`hooks.beforeCheck.use` runs code[^\n]*$/,
  );
});

test('its name tells jobs apart, and neither it nor the shown URL holds a credential', () => {
  expect(jobNameFromUrl('https://host/a/%E8%AE%A2%E5%8D%95.json?v=2')).toBe('订单');
  expect(jobNameFromUrl('https://host/job?id=7&token=a')).toBe(
    jobNameFromUrl('https://u:p@host/job?token=b&id=7'),
  );
  expect(
    new Set(['job?id=7', 'job?id=8', '7/job', '8/job'].map((path) => jobNameFromUrl(`https://host/${path}`)))
      .size,
  ).toBe(4);
  for (const login of ['u:a/b@', 'u:a?b@', 'u:a@b#c@', 'token@', ''])
    expect(displayUrl(`https://${login}host/a.json?key=1`)).toBe('https://host/a.json');
});
