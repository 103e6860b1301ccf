import { resolve } from 'node:path';
import { SyncError } from '../../plugin/errors.js';
import type { Call } from '../call.js';
import { addAction, type Register } from '../command.js';
import { type JobProposal, proposeJob, type ServerUrl } from '../init/job-proposal.js';
import { formatJobFile } from '../init/job-template.js';
import type { StreamProposal } from '../init/stream-proposal.js';
import { writeNewFile } from '../output/files.js';
import { quoteForShell } from '../output/format.js';

interface Flags {
  source?: string;
  destination?: string;
  database?: string;
  collection?: string[];
  cursor?: string;
  output?: string;
}

function serverUrl(
  { flags, parameters }: Call<Flags>,
  name: 'source' | 'destination',
  variable: string,
): ServerUrl {
  const flag = `--${name}`;
  const url = flags[name] ?? parameters[variable] ?? process.env[variable];
  if (!url) throw SyncError.refused(`The ${name} has no URL.`, `Export ${variable}, or give ${flag}.`);
  return { url, variable, origin: flags[name] === undefined ? variable : flag };
}

function leftOutFields({ credentials }: StreamProposal): string[] {
  return [...credentials.forProjection, ...credentials.forDropStep];
}

function streamLines(proposal: StreamProposal): string[] {
  const leftOut = leftOutFields(proposal).join(', ');
  const note = `Left out, because they look like credentials: ${leftOut}. The job says which line to delete to copy them.`;
  return [`  ${proposal.stream}: ${proposal.reason}.`, ...(leftOut ? [`    ${note}`] : [])];
}

const IN_KEY =
  'looks like a credential, but it is copied, since it is a part of the key. A `hash` step can hide it.';

function nextSteps(file: string, { streams, variables }: JobProposal): string {
  return [
    `Wrote ${file}.`,
    ...streams.flatMap(streamLines),
    '',
    'Next:',
    ...variables
      .filter(({ variable, url }) => process.env[variable] !== url)
      .map(({ variable }) => `  export ${variable}='…'   # the URL that you gave; it is not in the file`),
    `  sync check ${quoteForShell(file)}`,
    `  sync run ${quoteForShell(file)}`,
  ].join('\n');
}

export const init: Register = (parent) => {
  const command = parent
    .command('init')
    .description('look at a MongoDB database, and write the safest job that copies it into ClickHouse')
    .option(
      '--source <url>',
      'a connection string, as in mongodb://host/database; with a password, set $MONGODB_URL instead',
    )
    .option(
      '--destination <url>',
      "ClickHouse's HTTP address, as in http://host:8123; with a password, set $CLICKHOUSE_URL instead",
    )
    .option('--database <name>', "the source database (default: the URL's)")
    .option('--collection <name...>', 'names or globs (default: all)')
    .option('--cursor <field>', 'use this cursor wherever it exists, even a creation time or _id')
    .option('-o, --output <file>', 'where to write it, or - to print it (default: jobs/NAME.yaml)');

  addAction<Flags>(command, 'nothing', async (call) => {
    const { flags, terminal } = call;
    const proposal = await proposeJob({
      ...flags,
      source: serverUrl(call, 'source', 'MONGODB_URL'),
      destination: serverUrl(call, 'destination', 'CLICKHOUSE_URL'),
      collection: flags.stream ? [...(flags.collection ?? []), ...flags.stream] : flags.collection,
    });
    const { name } = proposal;
    const text = formatJobFile(proposal);
    const file = flags.output === '-' ? null : (flags.output ?? `jobs/${name}.yaml`);
    if (file !== null) writeNewFile(file, text);
    for (const { stream, credentials } of proposal.streams)
      for (const path of credentials.inKey) terminal.log('warn', `${path} of ${stream} ${IN_KEY}`);

    const variables = proposal.variables.map(({ variable }) => variable);
    const streams = proposal.streams.map((each) => ({
      stream: each.stream,
      method: each.method,
      cursor: each.cursor?.field ?? null,
      reason: each.reason,
      leftOut: leftOutFields(each),
    }));
    const shown = file === null ? text.trimEnd() : nextSteps(file, proposal);
    terminal.success(name, { file: file && resolve(file), streams, variables, text }, shown);
  });
};
