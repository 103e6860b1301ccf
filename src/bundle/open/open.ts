import { statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Observer } from '../../engine/runtime/context.js';
import type { Definition } from '../../job/job.js';
import { packageFolder } from '../../job/plugins/external.js';
import { ownPackage, readPackage } from '../../job/plugins/package-json.js';
import { type NodeKind, PLUGINS } from '../../job/plugins/registry.js';
import { MAX_DEPTH } from '../../job/source-file.js';
import { SyncError } from '../../plugin/errors.js';
import { isObject, type JsonObject } from '../../plugin/helpers/json.js';
import { formatList } from '../../plugin/helpers/text.js';
import { damaged, JOB, type Manifest, parseJson, requirePlatform, STATE } from '../manifest.js';
import { readArchive, type Receiver } from './archive.js';
import { readExtracted, Unpacker } from './folder.js';

/** The folder for unpacked code. It is beside the bundle, so that Node finds the packages that are installed there. */
const UNPACKED = '.tidemark';

export interface Bundle {
  file: string;
  manifest: Manifest;
  /** The folder that has the manifest's `code`. */
  unpacked: string;
  /** The bundle takes the place of the job's file, so the paths of data and state start at its folder. */
  definition: Required<Definition>;
  /** An export of state, not yet parsed. */
  snapshot: Buffer | undefined;
}

function isWithinDepth(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return depth >= 0 && Object.values(value).every((item) => isWithinDepth(item, depth - 1));
}

function parseJob(bytes: Buffer, bundle: string): JsonObject {
  const data = parseJson(bytes, bundle, 'job');
  if (isObject(data) && isWithinDepth(data, MAX_DEPTH)) return data as JsonObject;
  throw damaged(bundle, `its job is no set of keys, or is nested more than ${MAX_DEPTH} levels deep`);
}

/** Checks every file against its checksum, and unpacks the code unless it is there. */
export async function openBundle(path: string, log: Observer['log']): Promise<Bundle> {
  const file = resolve(path);
  const isExtracted = statSync(file).isDirectory();
  const root = isExtracted ? file : join(dirname(file), UNPACKED);
  const kept = new Map<string, Buffer>();
  let unpacker: Unpacker | undefined;
  const receiver: Receiver = {
    manifest(manifest) {
      if (manifest.platform) requirePlatform(manifest.platform, file);
      if (!isExtracted) unpacker = new Unpacker(root, manifest);
    },
    file(listed, content) {
      if (listed.path === JOB || listed.path === STATE) kept.set(listed.path, content);
      else unpacker?.add(listed, content);
    },
  };

  try {
    const manifest = isExtracted ? readExtracted(file, receiver) : await readArchive(file, receiver);
    const data = parseJob(kept.get(JOB)!, file);
    const movedTo = unpacker?.finish();
    const warning = "The bundle's unpacked files had changed, and are unpacked again.";
    if (movedTo) log('warn', `${warning} The old ones are in ${movedTo}.`);
    const code = join(root, manifest.code, manifest.directory);
    const definition = { files: [file], data, code };
    return { file, manifest, unpacked: root, definition, snapshot: kept.get(STATE) };
  } finally {
    unpacker?.close();
  }
}

/** Refuses a bundle whose plugins or packages are not here. Returns a warning for each package of another version. */
export function checkNeeds({ file, manifest, definition }: Bundle): string[] {
  const unknown = manifest.plugins.filter(
    ({ kind, use }) => !(Object.hasOwn(PLUGINS, kind) && Object.hasOwn(PLUGINS[kind as NodeKind], use)),
  );
  if (unknown.length > 0)
    throw SyncError.refused(
      `${file} needs ${formatList(unknown.map(({ kind, use }) => `the ${kind} ${use}`))}, which Tidemark ${ownPackage().version} lacks.`,
      `Install Tidemark ${manifest.tidemark}, which made it, or make the bundle with --standalone.`,
    );
  // A standalone bundle has its packages among its files, which have been checked.
  if (manifest.platform) return [];

  const packages = manifest.packages.map(({ name, version }) => {
    const folder = packageFolder(name, definition.code);
    return { name, version, found: folder && readPackage(folder).version };
  });
  const missing = packages.filter(({ found }) => found === undefined);
  if (missing.length > 0)
    throw SyncError.refused(
      `${file} needs npm packages that are not installed: ${formatList(missing.map(({ name }) => name))}.`,
      `Run \`npm install ${missing.map(({ name, version }) => `${name}@${version}`).join(' ')}\` in ${dirname(file)}, or make the bundle with --standalone.`,
    );
  return packages.flatMap(({ name, version, found }) =>
    found === version ? [] : `The bundle was made with ${name} ${version}, and ${found!} is installed.`,
  );
}
