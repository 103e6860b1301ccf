// docs/options.md, made from the schemas that the loader uses.
import { join } from 'node:path';
import { markdownTable } from 'markdown-table';
import { format, resolveConfig } from 'prettier';
import { type OptionEntry, optionList } from '../src/job/plugins/option-list.js';
import { KINDS, PLUGINS } from '../src/job/plugins/registry.js';
import { hookSchema, jobSchema } from '../src/job/schema.js';
import { ROOT } from './paths.js';

export const OPTION_REFERENCE_FILE = join(ROOT, 'docs', 'options.md');

/** The job's own keys, and then each built-in plugin's. */
export async function allOptions() {
  // What `streams` takes is the job's keys once more.
  const own = optionList(jobSchema).filter(({ name }) => !name.startsWith('streams.') && name !== '$schema');
  const sections = [
    { title: 'The job', description: '', options: own },
    { title: 'Every hook', description: '', options: optionList(hookSchema) },
  ];
  for (const kind of KINDS) {
    for (const [name, load] of Object.entries(PLUGINS[kind])) {
      const { description = '', options } = await load();
      sections.push({ title: `${name} ${kind}`, description, options: optionList(options) });
    }
  }
  return sections;
}

/** Outside code, these would be taken for markup. */
const escaped = (text: string) =>
  text.replace(/(`[^`]*`)|[*_<\\]/g, (match, code) => code ?? `\\${match}`).replaceAll('|', '\\|');

function row({ name, type, required, default: fallback, description }: OptionEntry) {
  const given =
    fallback === null || /^(\{\}|\[\])$/.test(JSON.stringify(fallback))
      ? ''
      : `\`${JSON.stringify(fallback)}\``;
  return [`\`${name}\``, type.replaceAll(' | ', ', '), required ? 'Required' : given, description].map(
    escaped,
  );
}

export async function optionReferenceText() {
  const sections = (await allOptions()).map(({ title, description, options }) =>
    [
      `## ${title}`,
      escaped(description),
      markdownTable([['Key', 'Takes', 'Default', 'Meaning'], ...options.map(row)]),
    ].join('\n\n'),
  );
  const text = [
    '<!-- Written by `npm run schema`. -->',
    '# Options',
    'Every key of a job and of the built-in plugins. A number or a flag may also be text, and so a variable. `[]` stands for\nthe items of a list, and `*` for any name. [The job file](jobs.md) has the rules, and `sync plugins NAME` a template.',
    ...sections,
  ].join('\n\n');
  return format(text, { ...(await resolveConfig(OPTION_REFERENCE_FILE)), parser: 'markdown' });
}
