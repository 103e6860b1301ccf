import { resolve } from 'node:path';
import { viewNewestState } from '../../engine/commands/copied-state.js';
import { withStore } from '../../engine/commands/session.js';
import type { Observer } from '../../engine/runtime/context.js';
import { ownPackage } from '../../job/plugins/package-json.js';
import { statePath } from '../../job/state-path.js';
import { SyncError } from '../../plugin/errors.js';
import { jsonHash } from '../../plugin/helpers/digest.js';
import { writeExport } from '../../state/export/write.js';
import {
  findExceededLimit,
  FORMAT,
  JOB,
  type ListedFile,
  type Manifest,
  MANIFEST,
  sha256,
  STATE,
  thisPlatform,
  VERSION,
} from '../manifest.js';
import { checkOutput, writeArchive } from './archive.js';
import { collectContents, type ContentOptions } from './contents.js';
import { type Content, type Entry, tooLarge } from './files.js';
import { type JobSource, readSource } from './source.js';
import { START, startScript } from './standalone.js';

export interface PackRequest extends ContentOptions {
  job: string;
  output?: string;
  withState?: boolean;
  /** The state file, if not the job's own. */
  state?: string;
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

function json(value: unknown): Content {
  return { bytes: Buffer.from(`${JSON.stringify(value, null, 2)}\n`) };
}

function describeFiles(files: Entry[]): ListedFile[] {
  return files.map(([path, { bytes, executable }]) => ({
    path,
    size: bytes.length,
    sha256: sha256(bytes),
    executable,
  }));
}

async function readSnapshot({ header }: JobSource, { state, log }: PackRequest): Promise<Content> {
  const location = statePath(state, header);
  const chunks: Buffer[] = [];
  const streams = await withStore(location, { create: false }, async (file) => {
    const store = await viewNewestState(header, file, new AbortController().signal).catch(
      (error: unknown) => {
        log('warn', `The copy of the state was not read, and may be newer. ${SyncError.from(error).message}`);
        return file;
      },
    );
    return writeExport(store, { job: header.name }, (text) => void chunks.push(Buffer.from(text)));
  });
  if (streams > 0) return { bytes: Buffer.concat(chunks), isPrivate: true };
  throw SyncError.refused(
    `Job ${header.name} has no state in ${location}.`,
    'If it has run, name its state file with --state. Otherwise leave out --with-state.',
  );
}

function unreadable(error: unknown): never {
  const { syscall, path, code } = error as NodeJS.ErrnoException;
  if (!syscall) throw error;
  throw SyncError.refused(`Cannot pack ${path!} (${code!}).`, 'Check its path and permissions.');
}

/** Connects to nothing, and needs only those variables that decide which files the job has. */
export async function packBundle(request: PackRequest): Promise<Packed> {
  const source = await readSource(request.job, request.parameters, request.log);
  const stem = source.header.name.replace(/^[.-]|[^\p{L}\p{N}_.-]/gu, '_').slice(0, 60);
  const file = resolve(request.output ?? `${stem}.tgz`);
  checkOutput(file);

  const contents = await collectContents(source, request).catch(unreadable);
  const { directory, needs, packed, notes } = contents;
  const code = jsonHash(describeFiles(contents.files));
  const platform = request.standalone ? thisPlatform() : undefined;
  const all: Entry[] = [[JOB, json(source.data)]];
  const createdAt = new Date().toISOString();
  if (request.withState) all.push([STATE, await readSnapshot(source, request)]);
  for (const [path, content] of contents.files) all.push([`${code}/${path}`, content]);
  // The script comes last. After an extraction that was cut short, it then starts a complete version or refuses.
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
    files: describeFiles(all),
  };
  const over = findExceededLimit(manifest.files);
  if (over) throw tooLarge(over);
  const folder = `${stem}.bundle`;
  all.unshift([MANIFEST, json(manifest)]);
  const entries = all.map(([path, content]): Entry => [`${folder}/${path}`, content]);
  // A snapshot holds rejected documents, so the bundle is private.
  await writeArchive(file, entries, request.withState ? 0o600 : 0o666);
  return { file, manifest, packed, start: platform && `${folder}/${START}`, notes: [...new Set(notes)] };
}
