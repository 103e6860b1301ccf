// Reads a bundle's archive. A file is passed on only if the manifest lists it with the same checksum.
import { open } from 'node:fs/promises';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Parser, type ReadEntry } from 'tar';
import { SyncError } from '../../plugin/errors.js';
import { truncate } from '../../plugin/helpers/text.js';
import {
  damaged,
  type ListedFile,
  MANIFEST,
  type Manifest,
  MAX_MANIFEST_BYTES,
  parseManifest,
  sha256,
} from '../manifest.js';

/** More bytes than tar puts between two files, or after the last. */
const MAX_PADDING = 1024 * 1024;

export interface Receiver {
  manifest(manifest: Manifest): void;
  file(listed: ListedFile, content: Buffer): void;
}

async function openTar(path: string): Promise<Readable> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(2), 0, 2, 0);
  const bytes = file.createReadStream({ start: 0 });
  // A browser may have decompressed the file. `pipeline` passes an error on to the stream that it returns.
  return buffer.readUInt16BE() === 0x1f8b ? pipeline(bytes, createGunzip(), () => undefined) : bytes;
}

/** Checks each entry's header before any of its content is kept. */
class EntryChecker {
  manifest: Manifest | undefined;
  private folder = '';
  private expected = new Map<string, ListedFile>();

  constructor(
    private readonly bundle: string,
    private readonly receiver: Receiver,
  ) {}

  /** Returns the function that checks the entry's content and passes it on. */
  check({ path, type, size }: ReadEntry): (content: Buffer) => void {
    const name = JSON.stringify(truncate(path));
    if (type !== 'File') throw damaged(this.bundle, `${name} is no plain file`);
    if (!this.manifest) {
      this.folder = path.slice(0, path.indexOf('/') + 1);
      if (path !== this.folder + MANIFEST) throw damaged(this.bundle, 'it does not start with a manifest');
      if (size > MAX_MANIFEST_BYTES) throw damaged(this.bundle, 'its manifest is larger than 32 MiB');
      return (content) => {
        this.manifest = parseManifest(content, this.bundle);
        this.expected = new Map(this.manifest.files.map((file) => [this.folder + file.path, file]));
        this.receiver.manifest(this.manifest);
      };
    }
    const listed = this.expected.get(path);
    if (!listed) throw damaged(this.bundle, `${name} is not in its manifest, or comes twice`);
    const mismatch = (): SyncError => damaged(this.bundle, `${listed.path} does not match its checksum`);
    if (size !== listed.size) throw mismatch();
    return (content) => {
      if (sha256(content) !== listed.sha256) throw mismatch();
      this.expected.delete(path);
      this.receiver.file(listed, content);
    };
  }

  finish(): Manifest {
    if (!this.manifest) throw damaged(this.bundle, 'it has no manifest');
    const [missing] = this.expected.values();
    if (missing) throw damaged(this.bundle, `${missing.path} is missing`);
    return this.manifest;
  }
}

export async function readArchive(path: string, receiver: Receiver): Promise<Manifest> {
  const checker = new EntryChecker(path, receiver);
  const parser = new Parser({ strict: true });
  const failures: unknown[] = [];
  let padding = 0;
  const guarded = (step: () => void): void => {
    try {
      if (failures.length === 0) step();
    } catch (error) {
      failures.push(error);
    }
  };
  parser.on('error', (error) => failures.push(error));
  parser.on('ignoredEntry', () => failures.push(damaged(path, 'it holds something that is no plain file')));
  parser.on('entry', (entry: ReadEntry) => {
    guarded(() => {
      const accept = checker.check(entry);
      const chunks: Buffer[] = [];
      padding = -entry.size;
      entry.on('end', () => {
        guarded(() => {
          accept(Buffer.concat(chunks));
        });
      });
      entry.on('data', (chunk) => chunks.push(chunk));
    });
  });

  try {
    // The parser calls back before `write` returns, so reading stops at the first error.
    for await (const chunk of (await openTar(path)) as AsyncIterable<Buffer>) {
      if ((padding += chunk.length) > MAX_PADDING) throw damaged(path, 'it holds data outside its files');
      parser.write(chunk);
      if (failures.length > 0) throw failures[0];
    }
  } catch (error) {
    throw error instanceof SyncError ? error : unreadable(path, error as NodeJS.ErrnoException);
  }
  return checker.finish();
}

function unreadable(path: string, { syscall, code, message }: NodeJS.ErrnoException): SyncError {
  if (syscall) return SyncError.refused(`Cannot read ${path}: ${message}.`, 'Check its permissions.');
  return damaged(
    path,
    code === 'Z_BUF_ERROR' ? 'it is cut short' : `it cannot be read as an archive (${message})`,
  );
}
