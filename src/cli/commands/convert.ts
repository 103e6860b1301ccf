import { resolve } from 'node:path';
import { addAction, type Register } from '../command.js';
import { writeNewFile } from '../output/files.js';

export const convert: Register = (parent) => {
  const command = parent
    .command('convert')
    .description('print the native job that a DataX job stands for')
    .argument('<job>', 'a DataX job file or URL')
    .option('-o, --output <file>', 'write it to this file');

  addAction<{ output?: string }>(command, 'nothing', async ({ args, flags, parameters, terminal }) => {
    const { convertJob } = await import('../../job/convert-datax.js');
    const { output = '-' } = flags;
    const file = output === '-' ? undefined : resolve(output);
    const { name, text, notes, variables } = await convertJob(args[0]!, parameters, file);
    if (file) writeNewFile(file, text);
    for (const note of notes) terminal.log('warn', note);
    const shown = file ? `Wrote ${output}.` : text.trimEnd();
    terminal.success(name, { file: file ?? null, variables, notes, text }, shown);
  });
};
