import { once } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import { LOOPBACK } from '../../scripts/servers/free-port.js';

/** Puts a server on a free loopback port, and keeps hold of its connections. */
export async function listen(server: Server) {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.once('close', () => sockets.delete(socket));
  });
  await once(server.listen(0, LOOPBACK), 'listening');

  const cut = () => sockets.forEach((socket) => socket.destroy());
  return {
    host: `${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    cut,
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      cut();
      await closed;
    },
  };
}
