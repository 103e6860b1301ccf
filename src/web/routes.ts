import type { IncomingMessage } from 'node:http';
import { unescape } from 'node:querystring';
import type { Board } from '../schedule/status.js';
import { denial } from './access.js';
import { asset } from './assets.js';
import { Metrics } from './metrics.js';
import { Monitor } from './reports.js';
import { json, type Reply, text } from './reply.js';

export function router(
  board: Board,
  token: string | undefined,
): (request: IncomingMessage) => Promise<Reply> {
  const monitor = new Monitor(board);
  const metrics = new Metrics(board, monitor);

  return async ({ method, url = '', headers }) => {
    if (method !== 'GET' && method !== 'HEAD')
      return text(405, 'This server is read-only.', { allow: 'GET, HEAD' });
    const path = url.replace(/\?.*/, '');
    if (path === '/healthz') return board.isAlive() ? text(200, 'ok') : text(503, 'unavailable');

    const denied = denial(headers, token);
    if (denied) return denied;

    if (path === '/metrics') return { status: 200, type: metrics.contentType, body: await metrics.scrape() };
    if (path === '/api/jobs') return json(200, await monitor.overview());
    const name = /^\/api\/jobs\/(.+)/.exec(path)?.[1];
    if (name !== undefined) {
      const detail = await monitor.detail(unescape(name));
      return detail ? json(200, detail) : json(404, { error: 'No job of that name is scheduled.' });
    }
    return (await asset(path)) ?? text(404, 'Not found. Try /, /metrics, /healthz or /api/jobs.');
  };
}
