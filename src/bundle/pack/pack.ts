import { resolve } from 'node:path';
import type { Observer } from '../../engine/runtime/context.js';
import { withStore } from '../../engine/commands/run.js';
import { jobError } from '../../job/issues.js';
import { literalSecrets } from '../../job/secrets/literals.js';
import { ownPackage, readPackage } from '../../job/plugins/package-json.js';
import { isBuiltIn } from '../../job/plugins/registry.js';
import { statePath } from '../../job/state-path.js';
import { referencesIn, type Variables } from '../../job/variables.js';
import { SyncError } from '../../plugin/errors.js';
import { exportState } from '../../state/store/export.js';
import {
  excess,
  FORMAT,
  JOB,
  type ListedFile,
  MANIFEST,
  type Manifest,
  sha256,
  STATE,
  VERSION,
} from '../manifest.js';
import { thisPlatform } from '../platform.js';
import { type Code, codeOf } from './code.js';
import { gather } from './contents.js';
import { LocalFiles } from './local-files.js';
import { readSource, type Source } from './source.js';
import { START, startScript } from './standalone.js';
import { Budget, type Content, tooLarge } from './files.js';
import { findUses } from './used-plugins.js';
import { checkOutput, writeArchive } from './archive.js';

export interface PackRequest {
  job: string;
  output?: string;
  include?: string[];
  withState?: boolean;
  standalone?: boolean;
  /** The state file, if not the job's own. */
  state?: string;
  parameters: Variables;
  log: Observer['log'];
}

export interface Packed {
  file: string;
  manifest: Manifest;
  /** The job's own files, as they are named here. */
  packed: string[];
  /** The script that starts a standalone bundle, as tar extracts it. */
  start: string | undefined;
  /** What was not packed, and other things to know. */
  notes: string[];
}

type Files = [string, Content][];
type Needs = Pick<Manifest, 'plugins' | 'packages' | 'variables'>;

const HOLDS_SECRET =
  'holds a secret, which a bundle must not; put a ${VARIABLE} with no default in its place';

const json = (value: unknown, indent = 2): Content => ({
  bytes: Buffer.from(`${JSON.stringify(value, null, indent)}\n`),
});
const distinct = <Item>(items: Item[]): Item[] => [
  ...new Map(items.map((item) => [JSON.stringify(item), item])).values(),
];

function listing(files: Files): ListedFile[] {
  return files.map(([path, { bytes, executable }]) => ({
    path,
    size: bytes.length,
    sha256: sha256(bytes),
    executable,
  }));
}

function variablesOf({ data }: Source): Manifest['variables'] {
  const references = referencesIn(data);
  return [...new Set(references.map(({ name }) => name))].sort().map((name) => ({
    name,
    required: references.some((each) => each.name === name && each.fallback === undefined),
  }));
}

async function survey(
  source: Source,
  request: PackRequest,
): Promise<Code & { needs: Needs; packed: string[] }> {
  const variables = { ...process.env, ...request.parameters };
  const uses = await findUses(source, variables);
  const secrets = literalSecrets(source.data, uses);
  if (secrets.length > 0)
    throw jobError(
      secrets.map((path) => ({ path, message: HOLDS_SECRET })),
      source.layers,
    );

  const budget = new Budget();
  const local = new LocalFiles(budget);
  const notes = gather(local, source, uses, variables);
  for (const path of [...(source.carried ?? []), ...(request.include ?? [])]) local.add(resolve(path));
  const code = codeOf(local, source.code, request.standalone ?? false, budget);
  const needs = {
    plugins: distinct(
      uses.filter(({ use }) => isBuiltIn(use)).map(({ plugin, use }) => ({ kind: plugin.kind, use })),
    ),
    packages: distinct(
      local.packages.map(({ name, folder }) => ({ name, version: readPackage(folder).version })),
    ),
    variables: variablesOf(source),
  };
  const unpacked = Object.keys(request.parameters)
    .filter((name) => needs.variables.some((each) => each.name === name))
    .map((name) => `The value of ${name} is not packed. Give it again to run the bundle.`);
  return {
    ...code,
    needs,
    packed: [...local.files.keys()].sort(),
    notes: [...source.notes, ...notes, ...local.notes, ...code.notes, ...unpacked],
  };
}

async function snapshotOf({ header }: Source, flag: string | undefined): Promise<Content> {
  const location = statePath(flag, header);
  const portable = await withStore(location, { create: false }, (store) => exportState(store, header.name));
  if (portable.streams.length > 0) return { ...json(portable, 0), isPrivate: true };
  throw SyncError.refused(
    `Job ${header.name} has no state in ${location}.`,
    'If it has run, name its state file with --state. Otherwise leave out --with-state.',
  );
}

function unreadable(error: unknown): never {
  const { syscall, path, code } = error as NodeJS.ErrnoException;
  throw syscall
    ? SyncError.refused(`Cannot pack ${path!} (${code!}).`, 'Check its path and permissions.')
    : error;
}

/** Connects to nothing, and needs only those variables that decide which files the job has. */
export async function packBundle(request: PackRequest): Promise<Packed> {
  const source = await readSource(request.job, request.parameters, request.log);
  const stem = source.header.name.replace(/^[.-]|[^\p{L}\p{N}_.-]/gu, '_').slice(0, 60);
  const file = resolve(request.output ?? `${stem}.tgz`);
  checkOutput(file);

  const {
    files: unpacked,
    directory,
    needs,
    packed,
    notes,
  } = await survey(source, request).catch(unreadable);
  const code = sha256(JSON.stringify(listing(unpacked))).slice(0, 16);
  const platform = request.standalone ? thisPlatform() : undefined;
  const files: Files = [[JOB, json(source.data)]];
  const createdAt = new Date().toISOString();
  if (request.withState) files.push([STATE, await snapshotOf(source, request.state)]);
  const all = [...files, ...unpacked.map(([path, content]): Files[0] => [`${code}/${path}`, content])];
  // Last, so that after an extraction which was cut short it starts a version that is whole, or refuses.
  if (platform) all.push([START, startScript(code, platform)]);

  const manifest: Manifest = {
    format: FORMAT,
    version: VERSION,
    tidemark: ownPackage().version,
    job: source.header.name,
    createdAt,
    code,
    directory,
    ...needs,
    platform,
    files: listing(all),
  };
  const over = excess(manifest.files);
  if (over) throw tooLarge(over);
  const folder = `${stem}.bundle`;
  const entries = [[MANIFEST, json(manifest)] as Files[0], ...all].map(([path, content]): Files[0] => [
    `${folder}/${path}`,
    content,
  ]);
  // State holds rejected documents.
  await writeArchive(file, entries, request.withState ? 0o600 : 0o666);
  return { file, manifest, packed, start: platform && `${folder}/${START}`, notes: [...new Set(notes)] };
}
