import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { redactor } from '../job/secrets/redact.js';
import { SyncError } from '../plugin/errors.js';
import type { Board } from '../schedule/status.js';
import { addressText, isLoopback, parseAddress } from './address.js';
import { send, text } from './reply.js';
import { router } from './routes.js';

export interface ServeOptions {
  /** The text of `--listen`. */
  address: string;
  /** A blank one is none. */
  token: string | undefined;
}

export interface StatusServer {
  url: string;
  close(): Promise<void>;
}

/** Serves the page, the API and the metrics. Throws a `refused` error if it may not or cannot listen. */
export async function serve(board: Board, options: ServeOptions): Promise<StatusServer> {
  const address = parseAddress(options.address);
  // A token that was read from a file tends to end in a newline.
  const token = options.token?.trim() ? options.token.trim() : undefined;
  if (token === undefined && !isLoopback(address.host)) {
    throw SyncError.refused(
      `--listen ${options.address} is open to other machines, so it needs a token.`,
      'Set TIDEMARK_TOKEN, for example to the output of `openssl rand -hex 24`, or listen on 127.0.0.1.',
    );
  }

  const route = router(board, token);
  const server = createServer((request, response) => {
    void route(request)
      .catch((error: unknown) => text(500, redactor({})(SyncError.from(error).message)))
      .then((reply) => {
        send(response, reply);
      });
  });
  try {
    await once(server.listen(address), 'listening');
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw SyncError.refused(
      `Cannot listen on ${addressText(address)}: ${code === 'EADDRINUSE' ? 'the port is in use' : message}.`,
      'Give --listen a free port on an address of this machine. Port 0 picks one.',
    );
  }
  // A connection that cannot be accepted, for want of file handles say, must not end the jobs.
  server.on('error', () => undefined);

  return {
    url: `http://${addressText({ ...address, port: (server.address() as AddressInfo).port })}`,
    async close() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
