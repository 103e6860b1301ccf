import { resolve } from 'node:path';
import { define, type Register } from '../command.js';
import { shellWord } from '../format.js';
import { type InitRequest, type JobProposal, proposeJob } from '../job-proposal.js';
import { jobText } from '../job-template.js';
import { writeNew } from '../write-new.js';

function nextSteps(file: string, { streams, variables }: JobProposal): string {
  return [
    `Wrote ${file}.`,
    ...streams.map(
      ({ stream, cursors: [best] }) =>
        `  ${stream}: ${best ? `by the cursor ${best.field}` : 'no cursor found, so every run is a full copy'}`,
    ),
    '',
    'Next:',
    ...variables.map(
      (variable) =>
        `  export ${variable}='…'   # the URL that you gave; it has a password, so it is not in the file`,
    ),
    `  sync check ${shellWord(file)}`,
    `  sync run ${shellWord(file)}`,
  ].join('\n');
}

export const init: Register = (parent) => {
  const command = parent
    .command('init')
    .description('look at a MongoDB database, and write a job that copies it into ClickHouse')
    .requiredOption(
      '--source <url>',
      'a connection string, as in mongodb://user:password@host/database?authSource=admin',
    )
    .requiredOption('--destination <url>', "ClickHouse's HTTP address, as in http://user:password@host:8123")
    .option('--database <name>', "the source database (default: the URL's)")
    .option('--collection <name...>', 'names or globs (default: all)')
    .option('-o, --output <file>', 'where to write it, or - to print it (default: jobs/NAME.yaml)');

  define<InitRequest & { output?: string }>(
    command,
    async ({ flags, terminal }) => {
      const proposal = await proposeJob({
        ...flags,
        collection: flags.stream ? [...(flags.collection ?? []), ...flags.stream] : flags.collection,
      });
      const { name, streams, variables } = proposal;
      const text = jobText(proposal);
      const file = flags.output === '-' ? null : (flags.output ?? `jobs/${name}.yaml`);
      if (file !== null) writeNew(file, text);

      const cursors = streams.map(({ stream, cursors: [best] }) => ({ stream, cursor: best?.field ?? null }));
      terminal.result(
        { job: name, status: 'succeeded', file: file && resolve(file), streams: cursors, variables, text },
        () => (file === null ? text.trimEnd() : nextSteps(file, proposal)),
      );
    },
    'nothing',
  );
};
