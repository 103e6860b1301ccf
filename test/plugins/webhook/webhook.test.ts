import { readdirSync, readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { script } from '../../engine/run/hook-steps.js';
import { ordersScenario } from '../../engine/orders.js';
import { forThisTest } from '../../support/index.js';
import { listen } from '../../support/listen.js';

type Answer = number | 'cut' | 'never';

/** A job whose hooks post to a receiver that gives these answers, the last for ever. It echoes each request. */
async function receiving(answers: Answer[], hooks: (webhook: object) => object) {
  const requests: (Pick<IncomingMessage, 'method' | 'url' | 'headers'> & { body: { text: string } })[] = [];
  async function answer(request: IncomingMessage, response: ServerResponse) {
    const { method, url, headers } = request;
    requests.push({ method, url, headers, body: JSON.parse(await text(request)) });
    const given = answers[requests.length - 1] ?? answers.at(-1)!;
    if (given === 'cut') response.destroy();
    else if (given !== 'never')
      response.writeHead(given, { location: '/elsewhere' }).end(JSON.stringify({ url, headers }));
  }
  const { host } = forThisTest(await listen(createServer((...both) => void answer(...both))));
  const webhook = { use: 'webhook', url: '${HOOK_URL}', headers: { Authorization: 'Bearer ${KEY}' } };
  const s = await ordersScenario(2, { hooks: hooks(webhook) });
  Object.assign(s.env, { HOOK_URL: `http://${host}/services/pathsecret?token=q`, KEY: 'headersecret' });
  return { ...s, requests, host };
}

test('the result is posted with a line of text, through outages', async () => {
  const s = await receiving([503, 'cut', 429, 204], (afterSuccess) => ({ afterSuccess }));
  const { json } = await s.sync('run');

  expect(json.warnings).toEqual([]);
  expect(s.requests).toHaveLength(4);
  expect(s.requests[3]).toMatchObject({
    method: 'POST',
    url: '/services/pathsecret?token=q',
    headers: { authorization: 'Bearer headersecret', 'content-type': 'application/json' },
    body: {
      event: 'afterSuccess',
      text: expect.stringMatching(/^Tidemark job orders succeeded/),
      result: json,
    },
  });
});

test.each([
  [307, 'status 307. A redirect is not followed'],
  [403, 'status 403.'],
])('status %i is not tried again', async (status, warning) => {
  const s = await receiving([status], (afterSuccess) => ({ afterSuccess }));
  expect((await s.sync('run')).json.warnings).toEqual([expect.stringContaining(warning)]);
  expect(s.requests).toHaveLength(1);
});

test.each([500, 'never'] as const)(
  'a receiver that answers %s is given up at the timeout',
  async (answer) => {
    const s = await receiving([answer], (webhook) => ({ afterSuccess: { ...webhook, timeout: '1s' } }));
    const warnings = [expect.stringMatching(/\(webhook\) failed.*(status 500|within 1s)/)];
    expect(await s.sync('run')).toMatchObject({ status: 0, json: { warnings } });
  },
);

test('its URL and headers reach no log, error or state, and an error stays text', async () => {
  const beforeRead = script(`console.log('<b>', process.env.HOOK_URL, process.env.KEY); process.exit(1)`);
  const s = await receiving(['cut', 500, 400], (afterFailure) => ({ beforeRead, afterFailure }));
  const { stdout, stderr, json } = await s.sync('run', '--log-level', 'debug');
  expect(json).toMatchObject({
    error: expect.stringContaining('<b> *** ***'),
    warnings: [expect.any(String)],
  });
  expect(s.requests[0]!.body.text).toContain('&lt;b&gt; *** ***');

  const folder = join(s.folder, 'state');
  const files = readdirSync(folder, { withFileTypes: true }).filter((each) => each.isFile());
  const state = files.map(({ name }) => readFileSync(join(folder, name), 'latin1')).join();
  expect(state).toContain('status 400');
  for (const secret of ['pathsecret', 'headersecret', s.host])
    expect(stdout + stderr + state).not.toContain(secret);
});
