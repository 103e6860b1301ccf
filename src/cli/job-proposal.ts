import { Nodes } from '../engine/nodes.js';
import type { NodeSpec } from '../job/job.js';
import { redactor } from '../job/secrets.js';
import { escaped } from '../job/variables.js';
import { SyncError } from '../plugin/errors.js';
import type { JsonObject } from '../plugin/json.js';
import type { CursorProposal } from '../plugin/reader.js';

export interface InitRequest {
  source: string;
  destination: string;
  database?: string;
  collection?: string[];
}

export interface JobProposal {
  name: string;
  /** As they go into the file: a URL that holds a secret is a variable. */
  sourceUrl: string;
  destinationUrl: string;
  variables: string[];
  database: string;
  /** Undefined where the destination's URL names one. */
  destinationDatabase: string | undefined;
  collections: string[];
  streams: { stream: string; cursors: CursorProposal[] }[];
}

const TIMEOUT = 60_000;

/** The plugins name a job's keys, and there is no job yet. */
function inFlags(text: string): string {
  return text
    .replaceAll('`reader.url`', '--source')
    .replaceAll('`writer.url`', '--destination')
    .replace(/,? or (move the password to `password`|beside it)/, '');
}

/** Connects to both servers, and looks for each collection's cursor. */
export async function proposeJob({
  source,
  destination,
  database,
  collection: patterns = ['*'],
}: InitRequest): Promise<JobProposal> {
  const urls = { MONGODB_URL: source, CLICKHOUSE_URL: destination };
  const redact = redactor([{ url: source }, { url: destination }]);
  const spec = (settings: JsonObject): NodeSpec => ({
    settings,
    context: { job: 'init', directory: process.cwd(), timeout: TIMEOUT },
  });
  if (database === undefined && !/^[^/]*\/\/[^/]*\/[^?]/.test(source)) {
    throw SyncError.refused(
      'The source URL names no database.',
      'Add it to the URL, as in mongodb://host/shop, or give --database.',
    );
  }

  const nodes = new Nodes(urls);
  try {
    const collections = patterns.map(escaped);
    const reader = await nodes.reader(
      spec({ use: 'mongodb', url: '${MONGODB_URL}', ...(database && { database }), collections }),
    );
    const writer = await nodes.writer(spec({ use: 'clickhouse', url: '${CLICKHOUSE_URL}' }));
    const [names] = await Promise.all([reader.streams(), writer.connect?.()]);
    const streams: JobProposal['streams'] = [];
    for (const stream of names)
      streams.push({ stream, cursors: (await reader.proposeCursors?.(stream)) ?? [] });

    const sourceDatabase = (await reader.describe(names[0]!)).source.name.split('.', 1)[0]!;
    const variables = Object.entries(urls).flatMap(([name, url]) => (redactor({})(url) === url ? [] : name));
    const inFile = (name: keyof typeof urls): string =>
      variables.includes(name) ? `\${${name}}` : escaped(urls[name]);
    const { pathname, searchParams } = new URL(destination);
    return {
      name: (names.length === 1 ? names[0]! : sourceDatabase).replace(/[^\p{L}\d._-]+|^\./gu, '_'),
      sourceUrl: inFile('MONGODB_URL'),
      destinationUrl: inFile('CLICKHOUSE_URL'),
      variables,
      database: sourceDatabase,
      destinationDatabase: pathname.length > 1 || searchParams.has('database') ? undefined : sourceDatabase,
      collections: patterns,
      streams,
    };
  } catch (error) {
    const { kind, message, fix } = SyncError.from(error);
    throw new SyncError(kind, inFlags(redact(message)), { fix: fix && inFlags(fix) });
  } finally {
    await nodes.close();
  }
}
