// The bundle format: a gzipped tar of one folder, whose first file is the manifest and lists all the others.
import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { SyncError } from '../plugin/errors.js';
import { decodeText } from '../plugin/helpers/decode.js';
import { shortHash } from '../plugin/helpers/digest.js';
import { isObject } from '../plugin/helpers/json.js';
import { formatNumber } from '../plugin/helpers/text.js';

export const FORMAT = 'tidemark-bundle';
export const VERSION = 1;

export const MANIFEST = 'manifest.json';
export const JOB = 'job.json';
export const STATE = 'state.json';
/** The folder within `code` for the job's own files. They keep their paths from the nearest folder that had them all. */
export const FILES = 'files';

const MIB = 1024 * 1024;
export const MAX_FILES = 100_000;
export const MAX_BYTES = 1024 * MIB;
export const MAX_MANIFEST_BYTES = 32 * MIB;
export const MAX_PATH = 1024;
/** These two files are read as text, so they have lower limits. */
const MAX_TEXT_BYTES = new Map([
  [JOB, 16 * MIB],
  [STATE, 500 * MIB],
]);

/** Whether the path stays within any folder that it is joined to, on any system. */
export function isInnerPath(path: string): boolean {
  const isPlain = (part: string): boolean => !/^[. ]*$|[\\:\p{Cc}]/u.test(part);
  return path.length <= MAX_PATH && path.split('/').every(isPlain);
}

const innerPath = z.string().refine(isInnerPath);

const file = z.object({
  path: innerPath,
  size: z.int().min(0),
  sha256: z.hash('sha256'),
  executable: z.literal(true).optional(),
});

const manifestSchema = z.object({
  format: z.literal(FORMAT),
  version: z.literal(VERSION),
  /** The release that made it. */
  tidemark: z.string(),
  job: z.string(),
  createdAt: z.iso.datetime(),
  /** The folder of the files that get unpacked. It is named by its content, so two versions never share a file. */
  code: z.string().regex(/^[0-9a-f]{16}$/),
  /** Where in that folder the job file would be. */
  directory: innerPath,
  /** The built-in plugins that the job uses. */
  plugins: z.array(z.object({ kind: z.string(), use: z.string() })),
  packages: z.array(z.object({ name: innerPath, version: z.string() })),
  variables: z.array(z.object({ name: z.string(), required: z.boolean() })),
  /** The paths that the job names with `${file:PATH}`. These files are never packed. */
  secretFiles: z.array(z.string()).optional(),
  /** Set if the bundle is standalone. */
  platform: z.object({ system: z.string(), abi: z.string(), node: z.string() }).optional(),
  files: z.array(file),
});

export type Manifest = z.output<typeof manifestSchema>;
export type ListedFile = z.output<typeof file>;

export const sha256 = (content: Uint8Array | string): string => shortHash(content, 64);

export function damaged(bundle: string, why: string): SyncError {
  return SyncError.refused(
    `${bundle} is damaged, or is no bundle: ${why}.`,
    'Copy it again, or make it again with `sync bundle`.',
  );
}

/** If the files are past a limit, returns words that continue "it …". */
export function findExceededLimit(files: readonly Pick<ListedFile, 'path' | 'size'>[]): string | undefined {
  if (files.length > MAX_FILES) return `has more than ${formatNumber(MAX_FILES)} files`;
  if (files.reduce((sum, { size }) => sum + size, 0) > MAX_BYTES) return 'holds more than 1 GiB';
  const large = files.find(({ path, size }) => size > (MAX_TEXT_BYTES.get(path) ?? Infinity));
  return large && `has a ${large.path} of more than ${MAX_TEXT_BYTES.get(large.path)! / MIB} MiB`;
}

export function parseJson(bytes: Buffer, bundle: string, part: 'manifest' | 'job'): unknown {
  try {
    return JSON.parse(decodeText(bytes, bundle));
  } catch {
    throw damaged(bundle, `its ${part} is not JSON`);
  }
}

export function parseManifest(bytes: Buffer, bundle: string): Manifest {
  const data = parseJson(bytes, bundle, 'manifest');
  if (!isObject(data) || data.format !== FORMAT) throw damaged(bundle, "its manifest is not Tidemark's");
  if (Number(data.version) > VERSION)
    throw SyncError.refused(
      `${bundle} has format ${Number(data.version)}, from a newer release.`,
      'Upgrade Tidemark, or make the bundle with --standalone.',
    );
  if (Array.isArray(data.files) && data.files.length > MAX_FILES)
    throw damaged(bundle, `it has more than ${formatNumber(MAX_FILES)} files`);

  const { data: manifest, error } = manifestSchema.safeParse(data);
  if (!manifest) throw damaged(bundle, `its manifest is wrong at ${error.issues[0]!.path.join('.')}`);
  const paths = new Set(manifest.files.map(({ path }) => path));
  if (paths.size < manifest.files.length) throw damaged(bundle, 'its manifest lists a file twice');
  if (!paths.has(JOB)) throw damaged(bundle, 'it holds no job');
  const over = findExceededLimit(manifest.files);
  if (over) throw damaged(bundle, `it ${over}`);
  return manifest;
}

export type Platform = NonNullable<Manifest['platform']>;

/** Native code that was built for one of Linux's C libraries does not load with the other. */
function usesMusl(): boolean {
  try {
    return readFileSync('/proc/self/maps', 'latin1').includes('/ld-musl-');
  } catch {
    return false;
  }
}

export function thisPlatform(): Platform {
  const { platform, arch, versions } = process;
  const system = `${platform}-${arch}${usesMusl() ? '-musl' : ''}`;
  return { system, abi: versions.modules, node: versions.node };
}

export function formatPlatform({ system, abi, node }: Platform): string {
  return `Node ${node.split('.', 1)[0]!} (ABI ${abi}) on ${system}`;
}

export function requirePlatform(wanted: Platform, bundle: string): void {
  const here = thisPlatform();
  if (here.system === wanted.system && here.abi === wanted.abi) return;
  throw SyncError.refused(
    `${bundle} holds native code for ${formatPlatform(wanted)}, and this is ${formatPlatform(here)}.`,
    'Make the bundle on a machine like this one, or without --standalone.',
  );
}
