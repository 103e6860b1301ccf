import { basename, relative } from 'node:path';
import type { Packed, PackRequest } from '../../bundle/pack/pack.js';
import { formatList } from '../../plugin/helpers/text.js';
import { addAction, type Register } from '../command.js';
import { repeated } from '../flags/values.js';
import { quoteForShell, report } from '../output/format.js';

type Flags = Pick<PackRequest, 'output' | 'include' | 'withState' | 'standalone'>;

/** Puts ./ before a leading dash, which would make the path look like a flag. */
const quoted = (path: string): string => quoteForShell(path.replace(/^-/, './-'));

/** The command that runs the bundle, in the folder that it is copied to. */
function formatRunCommand({ file, start }: Packed): string {
  const name = quoted(basename(file));
  return start === undefined ? `sync run ${name}` : `tar -xzf ${name} && node ${quoted(start)}`;
}

function formatResult(bundle: Packed, withState: boolean): string {
  const { job, createdAt, packages, variables, secretFiles = [], platform } = bundle.manifest;
  const names = (required: boolean): string =>
    variables.flatMap((each) => (each.required === required ? each.name : [])).join(', ');
  const files = bundle.packed.map((path) => relative('.', path));
  return report(`${job}: wrote ${bundle.file}`, [
    ['files', formatList(files, 50)],
    ['state', withState && `as of ${createdAt}`],
    [platform ? 'packages' : 'install', packages.map(({ name, version }) => `${name}@${version}`).join(' ')],
    ['platform', platform && `${platform.system}, Node ${platform.node.split('.', 1)[0]!}`],
    ['variables', names(true)],
    ['optional', names(false)],
    ['secrets', secretFiles.join(', ')],
    ['to run', formatRunCommand(bundle)],
  ]);
}

export const bundle: Register = (parent) => {
  const command = parent
    .command('bundle')
    .description('pack a job with its scripts, hooks and plugins, to run elsewhere')
    .argument('<job>', 'a job file')
    .option('-o, --output <file>', "the bundle to write (default: the job's name, with .tgz)")
    .option('--with-state', 'add a snapshot of its state; the job may be running')
    .option('--standalone', 'add Tidemark and all packages, for a machine that has only Node')
    .option('--include <path>', 'add a file or folder that its code loads; repeatable', repeated);

  addAction<Flags>(command, 'job', async ({ args, flags, parameters, terminal }) => {
    const { packBundle } = await import('../../bundle/pack/pack.js');
    const made = await packBundle({ ...flags, job: args[0]!, parameters, log: terminal.log });
    const { file, manifest, packed, notes } = made;
    const { job, plugins, packages, variables, secretFiles, platform = null } = manifest;
    const withState = flags.withState ?? false;
    for (const note of notes) terminal.log('warn', note);
    const needs = { platform, plugins, packages, variables, secretFiles };
    const details = { file, files: packed, withState, ...needs, notes, command: formatRunCommand(made) };
    terminal.success(job, details, formatResult(made, withState));
  });
};
