// The syntax of a native job: YAML, or JSON with comments. Nothing here knows a job's keys.
import { extname } from 'node:path';
import {
  type Document,
  type ErrorCode,
  isMap,
  isScalar,
  Lexer,
  LineCounter,
  type Node,
  parseDocument,
  visit,
} from 'yaml';
import { SyncError } from '../../plugin/errors.js';
import { isObject, type Json } from '../../plugin/helpers/json.js';
import { fitsInteger } from '../../plugin/helpers/numerals.js';
import { mapValues } from '../json-tree.js';
import { MAX_DEPTH, tooDeep } from '../source-file.js';
import { findSplitSecret } from './split-secrets.js';

/** Common causes of a syntax error, by what its line looks like. */
const SYNTAX_FIXES: [RegExp, string][] = [
  [/^\s*```/, 'Remove the ``` lines around the job.'],
  [
    /[\u00a0\u3000\uff1a]/,
    'The line has a no-break space, or a full-width space or colon. Type a plain one.',
  ],
  [/^[^{[]*[{[].*\$\{/, 'Inside { } or [ ], put a ${VARIABLE} in quotes.'],
];

/** The parser's own messages for these errors quote a piece of the value, which may be a password. */
const SAFE_MESSAGES: Partial<Record<ErrorCode, string>> = {
  BAD_COLLECTION_TYPE: 'A ! starts a tag, and this one does not fit its value',
  BAD_DIRECTIVE: 'A % starts a directive, and this one is not known',
  BAD_DQ_ESCAPE: 'Invalid escape sequence in double quotes',
  BAD_SCALAR_START: 'A value without quotes starts with a reserved character',
  TAG_RESOLVE_FAILED: 'A ! starts a tag, and this one is not known',
};

interface Parsed {
  document: Document;
  lineAt: (offset: number) => number;
}

/** Parses YAML, or JSON with comments. Throws the first syntax error, with its line. */
export async function parseYaml(given: string, path: string): Promise<Parsed> {
  let text = given;
  // In YAML's own { } form, the // of an unquoted URL starts no comment.
  if (extname(path).toLowerCase() === '.json' || /^\s*(\{\s*["/]|\/[/*])/.test(text))
    text = await withoutComments(text);
  refuseDeepNesting(text, path);

  const lines = new LineCounter();
  // `prettyErrors` is off, since an excerpt of the file could show a password.
  const document = parseDocument(text, {
    lineCounter: lines,
    prettyErrors: false,
    intAsBigInt: true,
    merge: true,
    // `checkKeysAndAliases` finds repeated keys. The parser's own check takes quadratic time.
    uniqueKeys: false,
  });
  const lineAt = (offset: number): number => lines.linePos(offset).line;
  const [problem] = [...document.errors, ...document.warnings];
  // Depth by indentation is not counted beforehand. The parser reports it when it runs out of stack.
  if (document.errors.some(({ code }) => code === 'RESOURCE_EXHAUSTION')) throw tooDeep(path);
  if (problem) {
    const line = lineAt(problem.pos[0]);
    const source = text.split('\n')[line - 1] ?? '';
    throw SyncError.refused(
      `${path}:${line}: ${SAFE_MESSAGES[problem.code] ?? problem.message.replace(/: .*/s, '')}.`,
      SYNTAX_FIXES.find(([sign]) => sign.test(source))?.[1] ??
        'Correct the syntax. Quote a value that has special characters.',
    );
  }

  checkKeysAndAliases(document, (node, problem, fix) =>
    SyncError.refused(`${path}:${lineAt(node.range?.[0] ?? 0)}: ${problem}.`, fix),
  );
  return { document, lineAt };
}

export function documentToJson(document: Document, path: string): Json {
  let value: unknown;
  try {
    value = document.toJS();
  } catch (error) {
    const reason = SyncError.from(error).message.replace(/: .*/s, '');
    throw SyncError.refused(`${path}: ${reason}.`, 'Check its *aliases.');
  }
  return toJson(value, path, 0);
}

/**
 * YAML can parse JSON, even with trailing commas, but not its comments. They become spaces, which keeps the line
 * numbers.
 */
async function withoutComments(text: string): Promise<string> {
  if (!/(?<!\w:)\/\/|\/\*/.test(text)) return text;
  const { stripComments } = await import('jsonc-parser');
  return stripComments(text, ' ');
}

/**
 * Refuses deep nesting before the recursive parser meets it. It counts open brackets, and the `-`, `?` and `:` on one
 * line.
 */
function refuseDeepNesting(text: string, path: string): void {
  let brackets = 0;
  let indicators = 0;
  for (const token of new Lexer().lex(text)) {
    if (token === '[' || token === '{') brackets++;
    else if (token === ']' || token === '}') brackets = Math.max(0, brackets - 1);
    else if (token === '\n') indicators = 0;
    else if (brackets === 0 && (token === '-' || token === '?' || token === ':')) indicators++;
    if (brackets + indicators > MAX_DEPTH) throw tooDeep(path);
  }
}

function checkKeysAndAliases(
  document: Document,
  errorAt: (node: Node, problem: string, fix: string) => SyncError,
): void {
  const anchors = new Set<string | undefined>();
  visit(document, {
    Alias(_, alias) {
      if (anchors.has(alias.source)) return;
      throw errorAt(
        alias,
        'a * starts an alias, and this one has no anchor',
        'Quote a value that starts with *.',
      );
    },
    Node(_, node, parents) {
      anchors.add(node.anchor);
      if (!isMap(node)) return;
      const piece = findSplitSecret(node, parents.at(-1));
      if (piece)
        throw errorAt(
          piece,
          'a key has no value, and may be a piece of a password or a URL',
          'Inside { }, put a value that holds a comma in quotes, and put a colon after each key.',
        );
      const keys = new Set<string>();
      for (const { key } of node.items) {
        if (!isScalar(key))
          throw errorAt(node, 'a key must be plain text', 'Quote a key or value that starts with *, { or [.');
        if (keys.has(String(key.value)))
          throw errorAt(key, 'this key is given twice', 'Remove one of the two.');
        keys.add(String(key.value));
      }
    },
  });
}

/** An integer that a double cannot hold becomes Extended JSON, so that no digit is lost. */
function toJson(value: unknown, path: string, depth: number): Json {
  if (depth > MAX_DEPTH) throw tooDeep(path);
  if (typeof value === 'bigint') {
    if (Number.isSafeInteger(Number(value))) return Number(value);
    return fitsInteger(value, 64) ? { $numberLong: String(value) } : { $numberDecimal: String(value) };
  }
  if (typeof value === 'number' && !Number.isFinite(value)) return { $numberDouble: String(value) };
  if (value instanceof Date) return { $date: value.toISOString() };
  if (Array.isArray(value)) return value.map((item) => toJson(item, path, depth + 1));
  return isObject(value) ? mapValues(value, (item) => toJson(item, path, depth + 1)) : (value as Json);
}
