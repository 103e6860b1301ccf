import { resolve } from 'node:path';
import { addAction, type Register } from '../command.js';
import { writeNewFile } from '../output/files.js';

export const convert: Register = (parent) => {
  const command = parent
    .command('convert')
    .description('print the native job that a DataX job stands for')
    .argument('<job>', 'a DataX job file or URL')
    .option('-o, --output <file>', 'write it to this file');

  addAction<{ output?: string }>(
    command,
    'nothing',
    async ({ args: [job = ''], flags, parameters, terminal }) => {
      const { convertJob } = await import('../../job/convert-datax.js');
      const file = flags.output === undefined || flags.output === '-' ? undefined : resolve(flags.output);
      const { name, text, notes, variables } = await convertJob(job, parameters, file);
      if (file !== undefined) writeNewFile(file, text);
      for (const note of notes) terminal.log('warn', note);
      terminal.result({ job: name, status: 'succeeded', file: file ?? null, variables, notes, text }, () =>
        file === undefined ? text.trimEnd() : `Wrote ${flags.output!}.`,
      );
    },
  );
};
