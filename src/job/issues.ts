// Collects what is wrong with a job, and reports it all in one error, with files and lines.
import { z } from 'zod';
import { SyncError } from '../plugin/errors.js';
import { isObject } from '../plugin/helpers/json.js';
import { closestMatch } from '../plugin/helpers/text.js';
import type { Path } from './json-tree.js';
import type { Mistake, SourceFile } from './source-file.js';

/** Something wrong at one key of a job. `message` continues a sentence that starts with the key. */
export interface Issue {
  path: Path;
  message: string;
}

const MAX_SHOWN = 20;

const EXPECTED: Record<string, string> = {
  string: 'text',
  object: 'a set of keys and values',
  record: 'a set of keys and values',
  array: 'a list',
};

/** Suggests the closest of the `known` names. If none is close, lists them all as "`what` are …". */
export function suggest(word: string, known: string[], what: string): string {
  const guess = closestMatch(word, known);
  return guess ? `did you mean \`${guess}\`?` : `${what} are ${known.join(', ')}`;
}

/**
 * Validates `value`, and adds what is wrong to `issues`. No message quotes a value, which may be a secret. `otherKeys`
 * are valid keys that the caller has removed from `value`. A suggestion may still name them.
 */
export function validate<Output>(
  schema: z.ZodType<Output>,
  value: unknown,
  issues: Issue[],
  at: Path = [],
  otherKeys: string[] = [],
): Output | undefined {
  const result = schema.safeParse(value, { reportInput: true, error: issueMessage });
  for (const issue of result.error?.issues ?? []) issues.push(...explain(issue, at, otherKeys));
  return result.data;
}

function issueMessage(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${EXPECTED[issue.expected] ?? `a ${issue.expected}`}`;
    case 'invalid_value':
      return `must be one of ${issue.values.map(String).join(', ')}`;
    case 'too_small':
      return 'must not be empty';
    case 'unrecognized_keys':
      // `explain` needs the known keys but has no access to the schema, so they are passed in the message.
      return JSON.stringify(knownKeys(issue.inst));
    default:
      return undefined;
  }
}

function knownKeys(schema: unknown): string[] {
  if (schema instanceof z.ZodObject) return Object.keys(schema.shape);
  return schema instanceof z.ZodRecord && schema.keyType instanceof z.ZodEnum
    ? schema.keyType.options.map(String)
    : [];
}

function explain(issue: z.core.$ZodIssue, at: Path, otherKeys: string[] = []): Issue[] {
  const path = [...at, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    const known = [...(JSON.parse(issue.message) as string[]), ...(issue.path.length === 0 ? otherKeys : [])];
    return issue.keys.map((key) =>
      // A missing space or quote can turn a password, or a piece of a URL, into a key.
      /[:=@]/.test(key)
        ? { path, message: 'has a key that holds : = or @; put a space after each colon, and quote URLs' }
        : { path: [...path, key], message: `is not a known key; ${suggest(key, known, 'the keys here')}` },
    );
  }
  if (issue.code !== 'custom' && issue.input === undefined) return [{ path, message: 'is missing' }];
  if (issue.code === 'invalid_union') {
    // Report the errors of the alternative that fits this kind of value, because they are the most specific.
    const isSpecific = ({ path, code }: z.core.$ZodIssue): boolean =>
      (isObject(issue.input) && path.length > 0) || code === 'unrecognized_keys' || code === 'custom';
    const inner = issue.errors.find((each) => each.every(isSpecific));
    if (inner) return inner.flatMap((each) => explain(each, path));
  }
  return [{ path, message: issue.message }];
}

function pathsOverlap(a: Path, b: Path): boolean {
  return a.every((part, index) => index >= b.length || String(part) === String(b[index]));
}

export function formatMistake(file: string, { line, key, message }: Mistake): string {
  const subject = key.length > 0 ? `\`${key.map(String).join('.')}\`` : 'the job';
  return `${file}:${line}: ${subject} ${message}${/[.?]$/.test(message) ? '' : '.'}`;
}

/**
 * Builds one error from the files' own mistakes and the issues. An issue is reported in the file that has the longest
 * part of its path. In a tie, the later file wins.
 */
export function jobError(issues: readonly Issue[], files: readonly SourceFile[]): SyncError {
  const own = files.flatMap(({ path, mistakes = [] }) => mistakes.map((each) => formatMistake(path, each)));
  const located = issues.flatMap(({ path, message }) => {
    const places = files.map((file) => ({ file, ...file.locate(path) }));
    const {
      file,
      line,
      key = path,
    } = places.reduce((best, each) => (each.depth >= best.depth ? each : best));
    // A key that could not be translated has been reported already.
    if (file.mistakes?.some((each) => pathsOverlap(each.key, key))) return [];
    return [formatMistake(file.path, { line, key, message })];
  });
  const lines = [...new Set([...own, ...located])];
  const rest = lines.splice(MAX_SHOWN).length;
  if (rest > 0) lines.push(`… and ${rest} more.`);
  return SyncError.refused(lines.join('\n'));
}

/** Throws if there is an issue, or if a file has mistakes of its own. The paths of the issues start at `within`. */
export function refuseIfInvalid(issues: Issue[], files: readonly SourceFile[], within: Path = []): void {
  const placed = issues.map(({ path, message }) => ({ path: [...within, ...path], message }));
  if (issues.length > 0 || files.some(({ mistakes }) => mistakes?.length)) throw jobError(placed, files);
}
