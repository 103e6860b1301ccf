import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, test } from 'vitest';
import { classify } from '../../../../plugins/mongodb/client/errors.js';
import { listen } from '../../../support/listen.js';
import { forThisTest } from '../../../support/scenario.js';

test('a write to a socket that the server has ended is an outage', async () => {
  const { host } = forThisTest(await listen(createServer((socket) => socket.end())));
  const socket = connect(Number(host.split(':')[1]), '127.0.0.1').on('error', () => {});
  await once(socket.resume(), 'close');

  const error = await new Promise((resolve) => socket.write('ping', resolve));

  expect(error).toMatchObject({ code: 'EPIPE' });
  expect(classify(error, host).kind).toBe('transient');
});
