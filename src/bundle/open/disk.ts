// Reading listed files that are on disk already.
import { lstatSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  damaged,
  type ListedFile,
  MANIFEST,
  type Manifest,
  MAX_MANIFEST_BYTES,
  parseManifest,
  sha256,
} from '../manifest.js';
import type { Receiver } from './archive.js';

function readPlain(path: string, maxBytes: number): Buffer | undefined {
  try {
    const stat = lstatSync(path);
    return stat.isFile() && stat.size <= maxBytes ? readFileSync(path) : undefined;
  } catch {
    return undefined;
  }
}

/** Undefined unless it is there, and as listed. */
export function readListed(folder: string, listed: ListedFile): Buffer | undefined {
  const content = readPlain(join(folder, listed.path), listed.size);
  return content && sha256(content) === listed.sha256 ? content : undefined;
}

/** Of the folder that tar made of a bundle. What an earlier version left there is not listed, and not used. */
export function readExtracted(folder: string, receiver: Receiver): Manifest {
  const bytes = readPlain(join(folder, MANIFEST), MAX_MANIFEST_BYTES);
  if (!bytes) throw damaged(folder, 'its manifest cannot be read, or is larger than 32 MiB');
  const manifest = parseManifest(bytes, folder);
  receiver.manifest(manifest);
  for (const listed of manifest.files) {
    const content = readListed(folder, listed);
    if (!content) throw damaged(folder, `${listed.path} is missing, or does not match its checksum`);
    receiver.file(listed, content);
  }
  return manifest;
}
