// Reading a bundle's file. Nothing is passed on that the manifest does not list with that very content.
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

/** More than tar puts between two files, or after the last. */
const MAX_FILLER = 1024 * 1024;

export interface Receiver {
  manifest(manifest: Manifest): void;
  file(listed: ListedFile, content: Buffer): void;
}

async function tarOf(path: string): Promise<Readable> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(2), 0, 2, 0);
  const bytes = file.createReadStream({ start: 0 });
  // A browser may have decompressed it. An error reaches the reader of the last stream.
  return buffer.readUInt16BE() === 0x1f8b ? pipeline(bytes, createGunzip(), () => undefined) : bytes;
}

/** Judges each entry by its header, before any of its content is kept. */
class Checklist {
  manifest: Manifest | undefined;
  private folder = '';
  private awaited = new Map<string, ListedFile>();

  constructor(
    private readonly bundle: string,
    private readonly receiver: Receiver,
  ) {}

  /** Returns what takes the content. */
  admit({ path, type, size }: ReadEntry): (content: Buffer) => void {
    const name = JSON.stringify(truncate(path));
    if (type !== 'File') throw damaged(this.bundle, `${name} is no plain file`);
    if (!this.manifest) {
      this.folder = path.slice(0, path.indexOf('/') + 1);
      if (path !== this.folder + MANIFEST) throw damaged(this.bundle, 'it does not start with a manifest');
      if (size > MAX_MANIFEST_BYTES) throw damaged(this.bundle, 'its manifest is larger than 32 MiB');
      return (content) => {
        this.manifest = parseManifest(content, this.bundle);
        this.awaited = new Map(this.manifest.files.map((file) => [this.folder + file.path, file]));
        this.receiver.manifest(this.manifest);
      };
    }
    const listed = this.awaited.get(path);
    if (!listed) throw damaged(this.bundle, `${name} is not in its manifest, or comes twice`);
    const mismatch = (): SyncError => damaged(this.bundle, `${listed.path} does not match its checksum`);
    if (size !== listed.size) throw mismatch();
    return (content) => {
      if (sha256(content) !== listed.sha256) throw mismatch();
      this.awaited.delete(path);
      this.receiver.file(listed, content);
    };
  }

  finish(): Manifest {
    if (!this.manifest) throw damaged(this.bundle, 'it has no manifest');
    const [missing] = this.awaited.values();
    if (missing) throw damaged(this.bundle, `${missing.path} is missing`);
    return this.manifest;
  }
}

export async function readArchive(path: string, receiver: Receiver): Promise<Manifest> {
  const checklist = new Checklist(path, receiver);
  const parser = new Parser({ strict: true });
  const failures: unknown[] = [];
  let filler = 0;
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
      const take = checklist.admit(entry);
      const chunks: Buffer[] = [];
      filler = -entry.size;
      entry.on('end', () => {
        guarded(() => {
          take(Buffer.concat(chunks));
        });
      });
      entry.on('data', (chunk) => chunks.push(chunk));
    });
  });

  try {
    // The parser calls back before `write` returns, so reading stops at the first fault.
    for await (const chunk of (await tarOf(path)) as AsyncIterable<Buffer>) {
      if ((filler += chunk.length) > MAX_FILLER) throw damaged(path, 'it holds data outside its files');
      parser.write(chunk);
      if (failures.length > 0) throw failures[0];
    }
  } catch (error) {
    throw error instanceof SyncError ? error : unreadable(path, error as NodeJS.ErrnoException);
  }
  return checklist.finish();
}

function unreadable(path: string, { syscall, code, message }: NodeJS.ErrnoException): SyncError {
  if (syscall) return SyncError.refused(`Cannot read ${path}: ${message}.`, 'Check its permissions.');
  return damaged(
    path,
    code === 'Z_BUF_ERROR' ? 'it is cut short' : `it cannot be read as an archive (${message})`,
  );
}
