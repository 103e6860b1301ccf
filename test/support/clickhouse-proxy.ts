import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Certificate } from '../../scripts/servers/certificate.js';
import { waitFor } from '../../scripts/wait-for.js';
import { pass, type Fault } from './clickhouse-faults.js';
import { listen } from './listen.js';

export interface SeenRequest {
  query: string;
  /** The URL's parameters, which hold the settings. */
  params: Record<string, string>;
  headers: http.IncomingHttpHeaders;
  bytes: number;
  /** ClickHouse's HTTP status, once it has answered. */
  status?: number;
}

type Rule = (request: SeenRequest) => Fault | undefined | false;

/** Whether it reads or writes the copy of a job's state. */
export const isAboutState = ({ query }: SeenRequest) => query.includes('.`_tidemark`');

/** Whether it inserts into a destination. */
export const isInsert = (request: SeenRequest) =>
  /^\s*INSERT\b/i.test(request.query) && !isAboutState(request);

/** An HTTP proxy before a real ClickHouse, which records every request and injects faults into some. */
export async function startClickHouseProxy(target: string, { tls }: { tls?: Certificate } = {}) {
  const requests: SeenRequest[] = [];
  const inserts: SeenRequest[] = [];
  let rules: Rule[] = [];

  async function handle(incoming: IncomingMessage, response: ServerResponse) {
    const body = await buffer(incoming);
    const params = Object.fromEntries(new URL(incoming.url!, 'http://proxy').searchParams);
    const query = params.query ?? body.toString();
    const seen: SeenRequest = { query, params, headers: incoming.headers, bytes: body.length };
    requests.push(seen);
    if (isInsert(seen)) inserts.push(seen);

    const send = async () => {
      const reply = await forward(target, incoming, body);
      seen.status = reply.statusCode;
      return reply;
    };
    const fault = rules.map((rule) => rule(seen)).findLast(Boolean) || pass;
    await fault({
      response,
      deliverOnly: async () => void (await buffer(await send())),
      async pass() {
        const reply = await send();
        // Whether to keep the connection is a matter between the client and the proxy.
        delete reply.headers.connection;
        await pipeline(reply, response.writeHead(reply.statusCode!, reply.headers));
      },
    });
  }

  const server = tls ? https.createServer({ cert: tls.cert, key: tls.key }) : http.createServer();
  // When either side goes away, the other finds its connection cut, as it would without a proxy.
  server.on('request', (incoming, response) => handle(incoming, response).catch(() => response.destroy()));
  const { host, stop } = await listen(server);

  const url = new URL(target);
  url.protocol = tls ? 'https' : 'http';
  url.host = host;

  function onInserts(first: number, last: number, fault: Fault) {
    const before = inserts.length;
    const isChosen = () => inserts.length >= before + first && inserts.length <= before + last;
    rules.push((request) => isInsert(request) && isChosen() && fault);
    return {
      /** Waits until the first of the chosen inserts has arrived. */
      reached: () => waitFor(`insert ${first}`, () => inserts[before + first - 1]),
    };
  }

  return {
    url: url.href,
    requests,
    inserts,
    /** Applies `fault` to the nth INSERT, counted from 1 and from now. */
    onInsert: (nth: number, fault: Fault) => onInserts(nth, nth, fault),
    /** Applies `fault` to the nth INSERT from now, and to all after it. */
    fromInsert: (nth: number, fault: Fault) => onInserts(nth, Infinity, fault),
    /** Adds a rule for any request. Of the rules that give a fault, the newest wins. */
    on: (rule: Rule) => void rules.push(rule),
    /** Forgets every rule. Requests that are held stay held. */
    heal: () => void (rules = []),
    stop,
  };
}

function forward(target: string, { url, method, headers }: IncomingMessage, body: Buffer) {
  const { protocol, host, origin } = new URL(target);
  const options = { path: url, method, headers: { ...headers, host, connection: 'close' }, agent: false };
  return new Promise<IncomingMessage>((resolve, reject) => {
    (protocol === 'https:' ? https : http).request(origin, options, resolve).on('error', reject).end(body);
  });
}
