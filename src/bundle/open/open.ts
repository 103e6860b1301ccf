import { statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Observer } from '../../engine/runtime/context.js';
import { MAX_DEPTH } from '../../job/file/read.js';
import type { Definition } from '../../job/job.js';
import { isObject, type JsonObject } from '../../plugin/helpers/json.js';
import { decodeText } from '../../plugin/helpers/decode.js';
import { damaged, JOB, type Manifest, STATE } from '../manifest.js';
import { requirePlatform } from '../platform.js';
import { readArchive, type Receiver } from './archive.js';
import { readExtracted } from './disk.js';
import { Unpacking } from './folder.js';

/** Beside the bundle, so that Node finds the packages that are installed there. */
const UNPACKED = '.tidemark';

export interface Bundle {
  file: string;
  manifest: Manifest;
  /** The folder that has the manifest's `code`. */
  unpacked: string;
  /** The bundle stands where the job's file would, so data and state are found from there. */
  definition: Required<Definition>;
  /** An export of state, not yet parsed. */
  snapshot: Buffer | undefined;
}

function isWithin(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return depth >= 0 && Object.values(value).every((item) => isWithin(item, depth - 1));
}

function parseJob(bytes: Buffer, bundle: string): JsonObject {
  let data: unknown;
  try {
    data = JSON.parse(decodeText(bytes, bundle));
  } catch {
    throw damaged(bundle, 'its job is not JSON');
  }
  if (isObject(data) && isWithin(data, MAX_DEPTH)) return data as JsonObject;
  throw damaged(bundle, `its job is no set of keys, or is nested more than ${MAX_DEPTH} levels deep`);
}

/** Checks every file against its checksum, and unpacks the code unless it is there. */
export async function openBundle(path: string, log: Observer['log']): Promise<Bundle> {
  const file = resolve(path);
  const isExtracted = statSync(file).isDirectory();
  const root = isExtracted ? file : join(dirname(file), UNPACKED);
  const kept = new Map<string, Buffer>();
  let unpacking: Unpacking | undefined;
  const receiver: Receiver = {
    manifest(manifest) {
      if (manifest.platform) requirePlatform(manifest.platform, file);
      if (!isExtracted) unpacking = new Unpacking(root, manifest);
    },
    file(listed, content) {
      if (listed.path === JOB || listed.path === STATE) kept.set(listed.path, content);
      else unpacking?.add(listed, content);
    },
  };

  try {
    const manifest = isExtracted ? readExtracted(file, receiver) : await readArchive(file, receiver);
    const data = parseJob(kept.get(JOB)!, file);
    const aside = unpacking?.finish();
    if (aside)
      log(
        'warn',
        `The bundle's unpacked files had changed, and are unpacked anew. The old ones are in ${aside}.`,
      );
    const code = join(root, manifest.code, manifest.directory);
    return {
      file,
      manifest,
      unpacked: root,
      definition: { files: [file], data, code },
      snapshot: kept.get(STATE),
    };
  } finally {
    unpacking?.close();
  }
}
