import { packageFolder } from '../../job/plugins/external.js';
import { type OptionEntry, optionList } from '../../job/plugins/option-list.js';
import { type Package, readPackage } from '../../job/plugins/package-json.js';
import { findPlugins, KINDS, type NodeKind, PLUGINS } from '../../job/plugins/registry.js';
import { SyncError } from '../../plugin/errors.js';
import type { Call } from '../call.js';
import { addAction, type Register } from '../command.js';
import { table } from '../output/format.js';

interface Described {
  name: string;
  kind: NodeKind;
  description: string;
  options: OptionEntry[];
  /** YAML to paste into a job. */
  template: string;
}

const KEYWORD = 'tidemark-plugin';
/** How the template for each kind starts, and the indent of its options. */
const OPENINGS: Record<NodeKind, [string, string]> = {
  reader: ['reader:\n  ', '  '],
  transform: ['transform:\n  - ', '    '],
  writer: ['writer:\n  ', '  '],
  hook: ['hooks:\n  afterSuccess:\n    ', '    '],
};

/** A package.json that cannot be read must not hide the other plugins. */
function tryReadPackage(folder: string | undefined): Partial<Package> {
  try {
    return folder === undefined ? {} : readPackage(folder);
  } catch {
    return {};
  }
}

/** The packages that the working directory depends on, and that say they are plugins. */
function listInstalledPlugins(): string[] {
  const { dependencies, devDependencies } = tryReadPackage(process.cwd());
  return Object.keys({ ...dependencies, ...devDependencies }).filter((name) =>
    tryReadPackage(packageFolder(name, process.cwd())).keywords?.includes(KEYWORD),
  );
}

function buildTemplate(name: string, kind: NodeKind, options: OptionEntry[]): string {
  const [opening, indent] = OPENINGS[kind];
  const lines = options
    .filter((each) => !/[.[]/.test(each.name))
    .map((each) => {
      const value = each.default === null ? `<${each.type}>` : JSON.stringify(each.default);
      return `${indent}${each.required ? '' : '# '}${each.name}: ${value}`;
    });
  return [`${opening}use: ${/^[\w.]/.test(name) ? name : JSON.stringify(name)}`, ...lines].join('\n');
}

async function describe(name: string): Promise<Described[]> {
  const found = await findPlugins(KINDS, name, process.cwd()).catch((error: unknown) => {
    throw SyncError.refused(`${name} ${(error as Error).message.replace(/(?<![.?])$/, '.')}`);
  });
  return found.map(({ kind, description = '', options: schema }) => {
    const options = optionList(schema);
    return { name, kind, description, options, template: buildTemplate(name, kind, options) };
  });
}

function formatOption({ name, type, required, default: fallback, description }: OptionEntry): string {
  const ifLeftOut = fallback === null ? '' : `, default ${JSON.stringify(fallback)}`;
  const heading = `  ${name} (${type}${required ? ', required' : ifLeftOut})`;
  return description ? `${heading}\n      ${description}` : heading;
}

function formatDetails({ name, kind, description, options, template }: Described): string {
  const parts = [`${name} (${kind}). ${description}`.trim(), options.map(formatOption).join('\n'), template];
  return parts.filter(Boolean).join('\n\n');
}

async function describeAll({ terminal }: Call): Promise<Described[]> {
  const all: Described[] = [];
  const builtIn = KINDS.flatMap((kind) => Object.keys(PLUGINS[kind]));
  for (const name of new Set([...builtIn, ...listInstalledPlugins()])) {
    try {
      all.push(...(await describe(name)));
    } catch (error) {
      terminal.log('warn', SyncError.from(error).message);
    }
  }
  return all.sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
}

export const plugins: Register = (parent) => {
  const command = parent
    .command('plugins')
    .description("list the plugins, or show one's options and a template")
    .argument('[name]', 'a built-in plugin, a ./file.js or an npm package');
  addAction(command, 'nothing', async (call) => {
    const [name] = call.args;
    const found = name === undefined ? await describeAll(call) : await describe(name);
    const rows = found.map((each) => [each.kind, each.name, each.description]);
    const parts =
      name === undefined ? [table(rows), "For one's options: sync plugins NAME"] : found.map(formatDetails);
    call.terminal.result({ plugins: found }, parts.join('\n\n'));
  });
};
