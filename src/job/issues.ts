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

const MOST_SHOWN = 20;

const EXPECTED: Record<string, string> = {
  string: 'text',
  object: 'a set of keys and values',
  record: 'a set of keys and values',
  array: 'a list',
};

/** Names the nearest of `known`, or else all of them, which `what` stands for. */
export function guessing(word: string, known: string[], what: string): string {
  const guess = closestMatch(word, known);
  return guess ? `did you mean \`${guess}\`?` : `${what} are ${known.join(', ')}`;
}

/**
 * Validates `value`, adding what is wrong to `issues`. No message quotes a value, which may be a secret.
 * `besides` are keys that were taken out of it, and that a hint may still name.
 */
export function validate<Output>(
  schema: z.ZodType<Output>,
  value: unknown,
  issues: Issue[],
  at: Path = [],
  besides: string[] = [],
): Output | undefined {
  const result = schema.safeParse(value, { reportInput: true, error: wording });
  for (const issue of result.error?.issues ?? []) issues.push(...explain(issue, at, besides));
  return result.data;
}

function wording(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${EXPECTED[issue.expected] ?? `a ${issue.expected}`}`;
    case 'invalid_value':
      return `must be one of ${issue.values.map(String).join(', ')}`;
    case 'too_small':
      return 'must not be empty';
    case 'unrecognized_keys':
      // Only here is the schema at hand, so its keys travel in the message.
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

function explain(issue: z.core.$ZodIssue, at: Path, besides: string[] = []): Issue[] {
  const path = [...at, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    const known = [...(JSON.parse(issue.message) as string[]), ...(issue.path.length === 0 ? besides : [])];
    return issue.keys.map((key) => {
      // A missing space or quote can turn a password, or a piece of a URL, into a key.
      if (/[:=@]/.test(key))
        return {
          path,
          message: 'has a key that holds : = or @; put a space after each colon, and quote URLs',
        };
      return {
        path: [...path, key],
        message: `is not a known key; ${guessing(key, known, 'the keys here')}`,
      };
    });
  }
  if (issue.code !== 'custom' && issue.input === undefined) return [{ path, message: 'is missing' }];
  if (issue.code === 'invalid_union') {
    // The alternative that takes this kind of value knows best what is wrong with it.
    const inner = issue.errors.find((each) =>
      each.every(
        (one) =>
          (isObject(issue.input) && one.path.length > 0) ||
          ['unrecognized_keys', 'custom'].includes(one.code),
      ),
    );
    if (inner) return inner.flatMap((each) => explain(each, path));
  }
  return [{ path, message: issue.message }];
}

/** Whether one is the other, or lies within it. */
function overlap(a: Path, b: Path): boolean {
  return a.every((part, index) => index >= b.length || String(part) === String(b[index]));
}

export function mistakeText(file: string, { line, key, message }: Mistake): string {
  const subject = key.length > 0 ? `\`${key.map(String).join('.')}\`` : 'the job';
  return `${file}:${line}: ${subject} ${message}${/[.?]$/.test(message) ? '' : '.'}`;
}

/**
 * One error for the files' own mistakes and all issues, each at the line of the file that has most of its key.
 * Later files win.
 */
export function jobError(issues: readonly Issue[], files: readonly SourceFile[]): SyncError {
  const own = files.flatMap(({ path, mistakes = [] }) => mistakes.map((each) => mistakeText(path, each)));
  const located = issues.flatMap(({ path, message }) => {
    const places = files.map((file) => ({ file, ...file.locate(path) }));
    const deepest = places.reduce((best, each) => (each.depth >= best.depth ? each : best));
    const { file, line, key = path } = deepest;
    // What could not be translated is invalid for that reason alone.
    if (file.mistakes?.some((each) => overlap(each.key, key))) return [];
    return [mistakeText(file.path, { line, key, message })];
  });
  const distinct = [...new Set([...own, ...located])];
  const rest = distinct.length - MOST_SHOWN;
  return SyncError.refused(
    [...distinct.slice(0, MOST_SHOWN), ...(rest > 0 ? [`… and ${rest} more.`] : [])].join('\n'),
  );
}
