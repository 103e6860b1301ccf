// Decides which files go into a job's bundle, and writes a note about each one that is left out.
import { existsSync } from 'node:fs';
import { dirname, isAbsolute, join, posix, relative, resolve, sep } from 'node:path';
import { baseDirectory } from '../../job/file/location.js';
import { type Issue, jobError } from '../../job/issues.js';
import { leavesOf, type Path } from '../../job/json-tree.js';
import { isPath, packageOf } from '../../job/plugins/external.js';
import { readPackage } from '../../job/plugins/package-json.js';
import { isBuiltIn } from '../../job/plugins/registry.js';
import { askPlugin, STAND_IN, withStandIns } from '../../job/plugins/stand-ins.js';
import { holdsPrivateKey, literalSecrets } from '../../job/secrets/literals.js';
import { referencesIn, secretFilesIn, type Variables } from '../../job/variables.js';
import { SyncError } from '../../plugin/errors.js';
import { FILES, isInnerPath, type Manifest } from '../manifest.js';
import { type Entry, LimitedReader } from './files.js';
import { LocalFiles } from './local-files.js';
import type { JobSource } from './source.js';
import { layOutPackages, readPackageFiles, readRuntimeFiles } from './standalone.js';
import { findUsedPlugins, type UsedPlugin } from './used-plugins.js';

/** Captures a URL parameter that names a file, such as a certificate. */
const FILE_PARAMETER = /[?&]\w*(?:file|cert|key|ca)=([^&]+)/gi;
const NEEDS_VARIABLES =
  'needs its variables to name its files; export them, or pass them with -p. A ${file:…} cannot name one';

const formatKey = (path: Path): string => `\`${path.map(String).join('.')}\``;

/** Notes the data, certificates and programs that a plugin names. A note gives only the key, because the value may be a secret. */
function noteUnpackedFiles(
  { at, plugin, given }: UsedPlugin,
  named: string[],
  directory: string,
  variables: Variables,
): string[] {
  const leaves = leavesOf(withStandIns(given, variables), at).filter(({ text }) => !named.includes(text));
  return leaves.flatMap(({ path, text }) => {
    const key = path.slice(at.length);
    if (key.join() === 'command,0') return `${formatKey(path)} names a program, which must be on PATH there.`;

    const parameters = [...text.matchAll(FILE_PARAMETER)].map(([, each]) => each!);
    const isPathKey = key[0] === 'tls' || (plugin.isLocal === true && key[0] === 'path');
    const exists = [text, ...parameters].some(
      (each) => /\w[./]\w/.test(each) && existsSync(resolve(directory, each)),
    );
    return isPathKey || exists || parameters.length > 0
      ? `${formatKey(path)} names a file, which is not packed. A relative path starts at the bundle.`
      : [];
  });
}

/** Adds the files and packages of the job's plugins to `local`. Returns notes on what it leaves out. */
function addPluginFiles(
  local: LocalFiles,
  source: JobSource,
  uses: UsedPlugin[],
  variables: Variables,
): string[] {
  const { code, layers, header } = source;
  const notes: string[] = [];
  const issues: Issue[] = [];
  for (const use of uses) {
    const name = isBuiltIn(use.use) ? undefined : packageOf(use.use);
    if (name !== undefined) local.addPackage(name, code);
    const files = askPlugin(use.plugin, 'files', withStandIns(use.given, variables));
    if (!files || files.some((file) => file.includes(STAND_IN))) {
      issues.push({ path: use.at, message: NEEDS_VARIABLES });
      continue;
    }
    for (const file of isPath(use.use) ? [use.use, ...files] : files) {
      const leftOut = `${formatKey(use.at)} names ${file}, which is not packed, since`;
      if (isAbsolute(file)) notes.push(`${leftOut} its path is absolute.`);
      else if (existsSync(resolve(code, file))) local.add(resolve(code, file));
      else notes.push(`${leftOut} there is no such file.`);
    }
    notes.push(...noteUnpackedFiles(use, files, baseDirectory(header.file), variables));
  }
  if (issues.length > 0) throw jobError(issues, layers);
  return notes;
}

/** The part of a bundle that gets unpacked. */
interface Code {
  files: Entry[];
  /** The path of the job's folder in the bundle. */
  directory: string;
  notes: string[];
}

function commonFolder(folder: string, paths: readonly string[]): string {
  const hasAll = paths.every((path) => path.startsWith(join(folder, sep)));
  return hasAll || dirname(folder) === folder ? folder : commonFolder(dirname(folder), paths);
}

function layOutCode(local: LocalFiles, folder: string, standalone: boolean, reader: LimitedReader): Code {
  const found = local.files;
  const root = commonFolder(folder, [...found.keys()]);
  const toPlace = (path: string): string => posix.join(FILES, ...relative(root, path).split(sep));
  const files = [...found].map(([path, content]): Entry => [toPlace(path), content]);
  // Without this file, a package.json beside the bundle would decide how the modules load.
  if (files.length > 0) files.push(['package.json', { bytes: Buffer.from('{}') }]);

  const notes: string[] = [];
  if (standalone) {
    const wanted = local.packages.map((each) => ({ ...each, by: toPlace(each.by) }));
    for (const [place, content] of readPackageFiles(layOutPackages(FILES, wanted), reader)) {
      const hasKey = holdsPrivateKey(content.bytes.toString('latin1', 0, 1024 * 1024));
      const isPacked = !hasKey || /\.[cm]?js$/.test(place);
      if (hasKey)
        notes.push(`${place} holds a private key, and is ${isPacked ? 'packed, being code' : 'not packed'}.`);
      if (isPacked) files.push([place, content]);
    }
    files.push(...readRuntimeFiles(reader));
  }

  const directory = toPlace(folder);
  const invalid = [directory, ...files.map(([place]) => place)].find((place) => !isInnerPath(place));
  if (invalid !== undefined)
    throw SyncError.refused(
      `${JSON.stringify(invalid)} cannot be a path in a bundle.`,
      'Give it a shorter name, with no colon, backslash or control character.',
    );
  return { files: [...new Map(files)].sort(([a], [b]) => (a < b ? -1 : 1)), directory, notes };
}

function listVariables({ data }: JobSource): Manifest['variables'] {
  const references = referencesIn(data).filter(({ file }) => file === undefined);
  return [...new Set(references.map(({ name }) => name))].sort().map((name) => ({
    name,
    required: references.some((each) => each.name === name && each.fallback === undefined),
  }));
}

const distinct = <Item>(items: Item[]): Item[] => [
  ...new Map(items.map((item) => [JSON.stringify(item), item])).values(),
];

export interface ContentOptions {
  include?: string[];
  standalone?: boolean;
  parameters: Variables;
}

interface Contents extends Code {
  needs: Pick<Manifest, 'plugins' | 'packages' | 'variables' | 'secretFiles'>;
  /** The job's own files, by their paths on this machine. */
  packed: string[];
}

export async function collectContents(source: JobSource, options: ContentOptions): Promise<Contents> {
  const { include = [], standalone = false, parameters } = options;
  const variables = { ...process.env, ...parameters };
  const uses = await findUsedPlugins(source, variables);
  const message = 'holds a secret, which a bundle must not; put a ${VARIABLE} with no default in its place';
  const secrets = literalSecrets(source.data, uses).map((path) => ({ path, message }));
  if (secrets.length > 0) throw jobError(secrets, source.layers);

  const reader = new LimitedReader();
  const local = new LocalFiles(reader);
  const notes = addPluginFiles(local, source, uses, variables);
  for (const path of [...(source.bundledFiles ?? []), ...include]) local.add(resolve(path));
  const code = layOutCode(local, source.code, standalone, reader);
  const builtIn = uses.filter(({ use }) => isBuiltIn(use));
  const plugins = distinct(builtIn.map(({ plugin, use }) => ({ kind: plugin.kind, use })));
  const packages = local.packages.map(({ name, folder }) => ({ name, version: readPackage(folder).version }));
  const needs = {
    plugins,
    packages: distinct(packages),
    variables: listVariables(source),
    secretFiles: secretFilesIn(source.data).sort(),
  };
  const parameterNotes = Object.keys(parameters)
    .filter((name) => needs.variables.some((each) => each.name === name))
    .map((name) => `The value of ${name} is not packed. Give it again to run the bundle.`);
  notes.push(...local.notes, ...code.notes, ...parameterNotes);
  return { ...code, needs, packed: [...local.files.keys()].sort(), notes: [...source.notes, ...notes] };
}
