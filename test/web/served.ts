// A real `sync schedule --listen`, and ways to ask it.
import { once } from 'node:events';
import { type IncomingMessage, request, type RequestOptions } from 'node:http';
import { text } from 'node:stream/consumers';
import { waitFor } from '../support/index.js';
import type { Scenario } from '../support/steps.js';

/** Runs once at the start, and not again while a test lasts. */
export const ONCE = { every: '3650d', retry: { attempts: 1 } };
export const OFTEN = { every: '500ms' };
/** With it, a document whose `amount` is no small number is rejected. */
export const STRICT = { columns: { _id: 'String', amount: 'UInt8', updateDate: 'DateTime64(3)' } };

export async function served(s: Scenario, { token = '', address = '0', env = {} } = {}) {
  const scheduler = s.start(['schedule', 'jobs', '--listen', address], {
    env: { ...env, TIDEMARK_TOKEN: token },
  });
  const url = await waitFor('the address', () => /"url":"(.+?)"/.exec(scheduler.output.stderr)?.[1]);

  /** Not by fetch, which would not send another Host. */
  async function ask(path: string, options: RequestOptions = {}) {
    const headers = token ? { authorization: `Bearer ${token.trim()}` } : {};
    const sent = request(url, { path, headers, agent: false, ...options }).end();
    const [response] = (await once(sent, 'response')) as IncomingMessage[];
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }
  const api = async (path = '') => JSON.parse((await ask(`/api/jobs${path}`)).body);

  return {
    scheduler,
    url,
    ask,
    api,
    /** Waits until the job has this health, and gives its details. */
    until: (job: string, health: string) =>
      waitFor(`${job} to be ${health}`, async () => {
        const detail = await api(`/${encodeURIComponent(job)}`);
        return detail.health === health && !(detail.running && health !== 'running') && detail;
      }),
    /** Each value by its series, as written. */
    async metrics() {
      const samples = (await ask('/metrics')).body.matchAll(/^([^#\n].*) (\S+)$/gm);
      return Object.fromEntries([...samples].map(([, series, value]) => [series, Number(value)]));
    },
  };
}
