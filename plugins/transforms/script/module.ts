// Loads the user's module, and checks what it exports.
import { spawnSync } from 'node:child_process';
import { readFile, realpath } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { z } from 'zod';
import { type Field, FIELD_TYPES, shortHash, SyncError } from '../../../src/plugin/index.js';

const field = z.strictObject({
  name: z.string().min(1),
  type: z.enum(FIELD_TYPES),
  required: z.boolean().optional(),
  precision: z.int().min(1).optional(),
  scale: z.int().min(0).optional(),
});

const FIELD = `must be a name, or { name, type } with one of ${FIELD_TYPES.join(', ')}`;
export const fieldList = z.array(z.union([z.string().min(1), field], FIELD));

const isFunction = (value: unknown): boolean => typeof value === 'function';

const exported = z.object({
  default: z.custom<(document: unknown, context: object) => unknown>(isFunction, 'must be a function'),
  stateful: z.boolean('must be true or false').optional(),
  key: z.array(z.string().min(1), 'must be a list of fields').optional(),
  /** This is checked against `fieldList` later, because a function must first be called with the input's schema. */
  schema: z.custom<unknown[] | ((input: Field[] | undefined) => unknown) | null>().optional(),
});

export interface Script extends z.output<typeof exported> {
  /** The path as the job spells it. */
  file: string;
  hash: string;
  /** The file, and the line of the script that an error came from if that is known. */
  placeOf(thrown: unknown): string;
}

/** `path` names the export that `value` is, and is empty for the whole module. */
export function checkExport<T>(schema: z.ZodType<T>, value: unknown, file: string, ...path: string[]): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issue = result.error.issues[0]!;
  throw SyncError.refused(
    `The export \`${[...path, ...issue.path].join('.')}\` of ${file} is wrong: ${issue.message}.`,
    'A script looks like `export default (document) => document`. See docs/transforms.md.',
  );
}

/** The stack of an ES module's syntax error names no line, but Node's own check does. */
function withSyntaxLine(error: unknown, path: string): unknown {
  if (!(error instanceof SyntaxError) || error.stack?.includes(path)) return error;
  const { stderr } = spawnSync(process.execPath, ['--check', path], { encoding: 'utf8', timeout: 10_000 });
  return Object.assign(error, { stack: stderr });
}

export async function loadScript(file: string, given: string): Promise<Script> {
  let path: string;
  let hash: string;
  try {
    path = await realpath(given);
    hash = shortHash(await readFile(path), 64);
  } catch (error) {
    throw SyncError.refused(
      `The script ${given} cannot be read (${(error as NodeJS.ErrnoException).code!}).`,
      'Correct `file`. A relative path starts at the job file.',
    );
  }
  const { href } = pathToFileURL(path);
  // Node caches a module by its URL, and a CommonJS module also by its path. An edited script must miss both caches.
  const url = `${href}?${hash}`;
  Reflect.deleteProperty(createRequire(import.meta.url).cache, path);

  function placeOf(thrown: unknown): string {
    const { stack = '' } = thrown instanceof Error ? thrown : {};
    const frame = stack.replaceAll(href, path).split(path)[1] ?? '';
    const [, line = ''] = /^(?:\?\w+)?(:\d+)/.exec(frame) ?? [];
    return file + line;
  }

  let module: Record<string, unknown>;
  try {
    module = (await import(url)) as typeof module;
  } catch (error) {
    throw SyncError.refused(
      `The script cannot be loaded: ${placeOf(withSyntaxLine(error, path))}: ${SyncError.from(error).message}.`,
      'Correct the script, or install what it imports.',
    );
  }
  // What CommonJS exports are properties of the default.
  const all = { ...module, ...(Object(module.default) as object) };
  return { ...checkExport(exported, all, file), file, hash, placeOf };
}
