import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { listen } from './listen.js';

/** Relays connections to `target`, which is `host:port`, and breaks them on request. */
export async function startTcpProxy(target: string) {
  const { hostname, port } = new URL(`tcp://${target}`);
  let isDown = false;

  const { host, cut, stop } = await listen(
    createServer({ noDelay: true }, (client) => {
      if (isDown) return void client.destroy();
      const server = connect({ host: hostname, port: Number(port), noDelay: true });
      pipeline(client, server, client, () => server.destroy());
    }),
  );

  return {
    host,
    /** Cuts the open connections. New ones work. */
    cut,
    /** Cuts the open connections, and every new one until `up()`. */
    down() {
      isDown = true;
      cut();
    },
    up() {
      isDown = false;
    },
    stop,
  };
}
