import type { ServerResponse } from 'node:http';

/** One request at the proxy. */
export interface Exchange {
  response: ServerResponse;
  /** Sends the request to ClickHouse, and its reply to the client. */
  pass(): Promise<void>;
  /** Sends the request to ClickHouse, waits for the whole reply, and keeps it from the client. */
  deliverOnly(): Promise<void>;
}

/** What the proxy does with a request. */
export type Fault = (exchange: Exchange) => void | Promise<void>;

export const pass: Fault = (exchange) => exchange.pass();

/** Closes the connection. ClickHouse sees nothing. */
export const cut: Fault = ({ response }) => void response.destroy();

/** Leaves the client waiting for ever. ClickHouse sees nothing. */
export const neverAnswer: Fault = () => {};

/** ClickHouse carries the request out, and then the connection closes without the reply. */
export const dropReply: Fault = async ({ deliverOnly, response }) => {
  await deliverOnly();
  response.destroy();
};

/** Keeps requests from ClickHouse until `release()`. One whose client has gone by then is never sent. */
export function hold() {
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  const fault: Fault = async (exchange) => {
    await released;
    if (!exchange.response.destroyed) await exchange.pass();
  };
  return Object.assign(fault, { release });
}

/** Answers as ClickHouse does when it refuses. With status 200, only the header and the body tell. */
export function refuse(code: number, name: string, status = 500): Fault {
  return ({ response }) => {
    response.writeHead(status, { 'X-ClickHouse-Exception-Code': code });
    response.end(`Code: ${code}. DB::Exception: Injected by the test. (${name}) (version 0.0.0.0)\n`);
  };
}
