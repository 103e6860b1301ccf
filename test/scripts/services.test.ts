import { readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { runNode, startNode } from '../../scripts/node-process.js';
import { ROOT } from '../../scripts/paths.js';
import { firstSource, recentEnough } from '../../scripts/servers/sources.js';
import { testFolder, waitFor } from '../support/index.js';

const SERVICES = ['--import', 'tsx', 'scripts/services.ts'];

const isListening = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => socket.end(() => resolve(true)));
    socket.on('error', () => resolve(false));
  });

test('the servers and their folders go when their parent is killed', async () => {
  const temp = testFolder();
  const env = { TEST_DATA_FOLDER: temp, TEST_MONGODB_URL: undefined, TEST_CLICKHOUSE_URL: undefined };
  const services = startNode(SERVICES, { cwd: ROOT, env });
  onTestFinished(services.kill);
  const [, ...ports] = await waitFor('the URLs', () =>
    /mongodb:.*?:(\d+).*http:.*?:(\d+)/.exec(services.output.stdout),
  );
  const leftovers = async () => [
    ...(await Promise.all(ports.map(isListening))).filter(Boolean),
    ...readdirSync(temp).filter((name) => name.startsWith('tidemark-')),
  ];
  expect(await leftovers()).toHaveLength(4);

  await services.kill();

  await expect.poll(leftovers, { timeout: 60_000 }).toEqual([]);
});

test('servers that are given are used as they are', async () => {
  const env = { TEST_MONGODB_URL: 'mongodb://127.0.0.1:1', TEST_CLICKHOUSE_URL: 'http://127.0.0.1:2' };
  const stdout = await runNode(SERVICES, { cwd: ROOT, env });
  expect(stdout).toContain(`MONGODB_URL='mongodb://127.0.0.1:1' CLICKHOUSE_URL='http://127.0.0.1:2'`);
});

test('when no source has a server, one message says why and what to install', async () => {
  const sources = {
    absent: () => recentEnough('tidemark-no-such-program', '1.0'),
    old: () => recentEnough(process.execPath, '100.0'),
  };
  await expect(firstSource('server', sources, 'Install one.')).rejects.toThrow(
    /^Found no server to run.\n {2}absent: not found\n {2}old: version \S+ is older than 100.0\nInstall one.$/,
  );
});
