import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { SyncError } from '../../plugin/errors.js';
import type { ListedFile, Manifest } from '../manifest.js';
import { readListed } from './disk.js';

const PART = 'part-';
/** Far longer than unpacking takes. A process id would mean nothing in a folder that machines share. */
const ABANDONED_AFTER = 3_600_000;

const unique = (): string => randomBytes(6).toString('hex');

/**
 * Puts a bundle's code into `root`. It is written to a folder of its own and then renamed, so the folder that runs
 * use is whole or absent. Files are not flushed: every run checks them, and unpacks anew what a power cut spoilt.
 */
export class Unpacking {
  private readonly files: Set<ListedFile>;
  private readonly part: string | undefined;

  constructor(
    private readonly root: string,
    private readonly manifest: Manifest,
  ) {
    this.files = new Set(manifest.files.filter(({ path }) => path.startsWith(`${manifest.code}/`)));
    this.part = this.isIntact() ? undefined : join(root, PART + unique());
  }

  add(listed: ListedFile, content: Buffer): void {
    if (this.part === undefined || !this.files.has(listed)) return;
    const path = join(this.part, listed.path);
    this.attempt(() => {
      mkdirSync(dirname(path), { recursive: true });
      // Where case is ignored, two names can be one file.
      writeFileSync(path, content, { flag: 'wx', mode: listed.executable ? 0o755 : 0o644 });
    });
  }

  /** A changed copy is moved aside, and not removed, since a script may have written there. Returns where to. */
  finish(): string | undefined {
    const { part, root, manifest } = this;
    if (part === undefined) return undefined;
    const target = join(root, manifest.code);
    let aside: string | undefined;
    try {
      if (existsSync(target) && !this.isIntact())
        renameSync(target, (aside = `${target}-changed-${unique()}`));
      renameSync(join(part, manifest.code), target);
    } catch (error) {
      // Another run may have been faster.
      if (!this.isIntact()) throw this.failure(error);
    }
    this.attempt(() => {
      this.sweep();
    });
    return aside;
  }

  close(): void {
    if (this.part !== undefined && existsSync(this.part)) rmSync(this.part, { recursive: true, force: true });
  }

  private isIntact(): boolean {
    return [...this.files].every((listed) => readListed(this.root, listed));
  }

  private sweep(): void {
    for (const name of readdirSync(this.root).filter((each) => each.startsWith(PART))) {
      const path = join(this.root, name);
      const stat = statSync(path, { throwIfNoEntry: false });
      if (stat && Date.now() - stat.mtimeMs > ABANDONED_AFTER) rmSync(path, { recursive: true, force: true });
    }
  }

  private attempt(step: () => void): void {
    try {
      step();
    } catch (error) {
      throw this.failure(error);
    }
  }

  private failure(error: unknown): SyncError {
    return SyncError.refused(
      `Cannot unpack into ${this.root}: ${(error as Error).message}.`,
      'Keep the bundle in a folder that this user can write to, and that has room.',
    );
  }
}
