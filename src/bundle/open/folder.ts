// A bundle's files in a folder: reading one that was extracted, and unpacking the code of one that was not.
import { randomBytes } from 'node:crypto';
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { SyncError } from '../../plugin/errors.js';
import {
  damaged,
  type ListedFile,
  type Manifest,
  MANIFEST,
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

/** Returns undefined if the file is missing, or does not match its checksum. */
function readListed(folder: string, listed: ListedFile): Buffer | undefined {
  const content = readPlain(join(folder, listed.path), listed.size);
  return content && sha256(content) === listed.sha256 ? content : undefined;
}

/** Reads a bundle that tar has extracted. Files that an earlier version left there are not listed, so they are ignored. */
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

const TEMPORARY_PREFIX = 'part-';
/** A temporary folder of this age is abandoned. A process id cannot tell that, because machines may share the folder. */
const ABANDONED_AFTER = 3_600_000;

const randomSuffix = (): string => randomBytes(6).toString('hex');

/**
 * Puts a bundle's code into `root`. The code is written to a temporary folder that is then renamed, so a run never
 * sees a part of it. Files are not flushed, because every run checks them and unpacks them again if they are damaged.
 */
export class Unpacker {
  private readonly files: Set<ListedFile>;
  private readonly temporary: string | undefined;

  constructor(
    private readonly root: string,
    private readonly manifest: Manifest,
  ) {
    this.files = new Set(manifest.files.filter(({ path }) => path.startsWith(`${manifest.code}/`)));
    this.temporary = this.isIntact() ? undefined : join(root, TEMPORARY_PREFIX + randomSuffix());
  }

  add(listed: ListedFile, content: Buffer): void {
    if (this.temporary === undefined || !this.files.has(listed)) return;
    const path = join(this.temporary, listed.path);
    try {
      mkdirSync(dirname(path), { recursive: true });
      // 'wx' fails if two names are one file, as on a file system that ignores case.
      writeFileSync(path, content, { flag: 'wx', mode: listed.executable ? 0o755 : 0o644 });
    } catch (error) {
      throw this.failure(error);
    }
  }

  /** Renames the folder into place. A changed copy is kept, because a script may have written there. Returns its new path. */
  finish(): string | undefined {
    const { temporary, root, manifest } = this;
    if (temporary === undefined) return undefined;
    const target = join(root, manifest.code);
    let movedTo: string | undefined;
    try {
      if (existsSync(target) && !this.isIntact())
        renameSync(target, (movedTo = `${target}-changed-${randomSuffix()}`));
      renameSync(join(temporary, manifest.code), target);
    } catch (error) {
      // Another run may have been faster.
      if (!this.isIntact()) throw this.failure(error);
    }
    try {
      this.removeAbandoned();
    } catch (error) {
      throw this.failure(error);
    }
    return movedTo;
  }

  close(): void {
    if (this.temporary !== undefined && existsSync(this.temporary))
      rmSync(this.temporary, { recursive: true, force: true });
  }

  private isIntact(): boolean {
    return [...this.files].every((listed) => readListed(this.root, listed));
  }

  private removeAbandoned(): void {
    for (const name of readdirSync(this.root).filter((each) => each.startsWith(TEMPORARY_PREFIX))) {
      const path = join(this.root, name);
      const stat = statSync(path, { throwIfNoEntry: false });
      if (stat && Date.now() - stat.mtimeMs > ABANDONED_AFTER) rmSync(path, { recursive: true, force: true });
    }
  }

  private failure(error: unknown): SyncError {
    return SyncError.refused(
      `Cannot unpack into ${this.root}: ${(error as Error).message}.`,
      'Keep the bundle in a folder that this user can write to, and that has room.',
    );
  }
}
