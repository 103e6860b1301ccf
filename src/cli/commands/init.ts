import { resolve } from 'node:path';
import { define, type Register } from '../command.js';
import { type InitRequest, proposeJob } from '../job-proposal.js';
import { jobText } from '../job-template.js';
import { writeNew } from '../write-new.js';

export const init: Register = (parent) => {
  const command = parent
    .command('init')
    .description('look at a live database, and write a job for it')
    .requiredOption('--source <url>', 'the MongoDB connection string')
    .requiredOption('--destination <url>', "ClickHouse's HTTP address")
    .option('--database <name>', "the source database (default: the URL's)")
    .option('--collection <name...>', 'names or globs (default: all)')
    .option('-o, --output <file>', 'where to write it, or - to print it (default: jobs/NAME.yaml)');

  define<InitRequest & { output?: string }>(
    command,
    async ({ flags, terminal }) => {
      const proposal = await proposeJob({
        ...flags,
        collection: flags.stream ? [flags.stream] : flags.collection,
      });
      const { name, streams, variables } = proposal;
      const text = jobText(proposal);
      const file = flags.output === '-' ? null : (flags.output ?? `jobs/${name}.yaml`);
      if (file !== null) writeNew(file, text);

      const cursors = streams.map(({ stream, cursors: [best] }) => ({ stream, cursor: best?.field ?? null }));
      terminal.result(
        { job: name, status: 'succeeded', file: file && resolve(file), streams: cursors, variables, text },
        () =>
          file === null
            ? text.trimEnd()
            : [
                `Wrote ${file}.`,
                ...cursors.map(
                  ({ stream, cursor }) =>
                    `  ${stream}: ${cursor ? `by the cursor ${cursor}` : 'no cursor found, so every run copies all'}`,
                ),
                '',
                'Next:',
                ...variables.map(
                  (variable) =>
                    `  export ${variable}=…   # the URL that you gave; it has a password, so it is not in the file`,
                ),
                `  sync check ${file}`,
                `  sync run ${file}`,
              ].join('\n'),
      );
      return undefined;
    },
    'nothing',
  );
};
