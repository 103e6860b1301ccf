import { extname } from 'node:path';
import {
  type Document,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  Lexer,
  LineCounter,
  parseDocument,
  visit,
} from 'yaml';
import { type Finding, SyncError } from '../plugin/errors.js';
import { isObject, type Json, type JsonObject } from '../plugin/json.js';
import { MAX_DEPTH, tooDeep } from './job-text.js';

/** Options whose values keep their types. All others also take a number as text. */
export const TYPED_KEYS = new Set([
  'filter',
  'initial',
  'projection',
  'where',
  'routes',
  'fields',
  'clear',
  'options',
]);

/** The keys in these are the user's names, and no options: a stream may well be called `routes`. */
export const NAMING_KEYS = new Set(['nodes', 'streams', 'overrides']);

/** Common causes of a syntax error, by what its line looks like. */
const SYNTAX_FIXES: [RegExp, string][] = [
  [/^\s*```/, 'Remove the ``` lines around the job.'],
  [
    /[\u00a0\u3000\uff1a]/,
    'The line has a no-break space, or a full-width space or colon. Type a plain one.',
  ],
  [/^[^{[]*[{[].*\$\{/, 'Inside { } or [ ], put a ${VARIABLE} in quotes.'],
];

export type Path = readonly PropertyKey[];

/** Something wrong at one key, as the file spells it. `message` continues a sentence that starts with the key. */
export interface Mistake {
  line: number;
  key: Path;
  message: string;
}

/** A job file's data as a native job, and the way back from a key to its line. */
export interface SourceFile {
  path: string;
  data: JsonObject;
  /**
   * The line of the deepest part of `path` that the file has, and how many parts that is. A file in another
   * dialect adds its own `key` for it.
   */
  locate(path: Path): { line: number; depth: number; key?: Path };
  /** What its translation found wrong. That refuses the job, but not the commands that only need its state. */
  mistakes?: Mistake[];
  /** Warnings for `check` and `run`. */
  findings?: Finding[];
}

export async function parseNative(given: string, path: string): Promise<SourceFile> {
  let text = given;
  // In YAML's own { } form, the // of an unquoted URL starts no comment.
  if (extname(path).toLowerCase() === '.json' || /^\s*(\{\s*["/]|\/[/*])/.test(text))
    text = await withoutComments(text);
  refuseDeepNesting(text, path);

  const lines = new LineCounter();
  // Without `prettyErrors`, since an excerpt of the file could show a password.
  const document = parseDocument(text, {
    lineCounter: lines,
    prettyErrors: false,
    intAsBigInt: true,
    merge: true,
    // The parser's own check takes quadratic time.
    uniqueKeys: false,
  });
  const [problem] = [...document.errors, ...document.warnings];
  // Depth by indentation is not counted beforehand. The parser reports it when it runs out of stack.
  if (document.errors.some(({ code }) => code === 'RESOURCE_EXHAUSTION')) throw tooDeep(path);
  if (problem) {
    const { line } = lines.linePos(problem.pos[0]);
    const source = text.split('\n')[line - 1] ?? '';
    throw SyncError.refused(
      `${path}:${line}: ${problem.message.replace(/: .*/s, '')}.`,
      SYNTAX_FIXES.find(([sign]) => sign.test(source))?.[1] ??
        'Correct the syntax. Quote a value that has special characters.',
    );
  }

  checkKeysAndAliases(document, (offset = 0) => `${path}:${lines.linePos(offset).line}`);
  keepSpelling(document);

  const data = toJson(
    resolveAliases(() => document.toJS(), path),
    path,
    0,
  );
  if (!isObject(data))
    throw SyncError.refused(`${path} holds no job.`, 'A job needs a `reader` and a `writer`.');
  return {
    path,
    data,
    locate(keys) {
      let node: unknown = document.contents;
      let offset = 0;
      let depth = 0;
      for (const key of keys) {
        if (!isCollection(node)) break;
        const pair = isMap(node)
          ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === key)
          : undefined;
        const mark: unknown = isMap(node) ? pair?.key : node.items[Number(key)];
        if (!isNode(mark)) break;
        offset = mark.range?.[0] ?? offset;
        node = pair ? pair.value : mark;
        depth++;
      }
      return { line: lines.linePos(offset).line, depth };
    },
  };
}

/** JSON is YAML already, trailing commas too. Comments become spaces, which keeps the line numbers. */
async function withoutComments(text: string): Promise<string> {
  if (!/(?<!\w:)\/\/|\/\*/.test(text)) return text;
  const { stripComments } = await import('jsonc-parser');
  return stripComments(text, ' ');
}

/** The parser recurses, so count first: brackets, and block indicators on one line. */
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

function checkKeysAndAliases(document: Document, place: (offset?: number) => string): void {
  const anchors = new Set<string | undefined>();
  visit(document, {
    Alias(_, { source, range }) {
      if (anchors.has(source)) return;
      throw SyncError.refused(
        `${place(range?.[0])}: a * starts an alias, and this one has no anchor.`,
        'Quote a value that starts with *.',
      );
    },
    Node(_, node) {
      anchors.add(node.anchor);
      const keys = new Set<string>();
      for (const { key } of isMap(node) ? node.items : []) {
        if (!isScalar(key)) {
          throw SyncError.refused(
            `${place(node.range?.[0])}: a key must be plain text.`,
            'Quote a key or value that starts with *, { or [.',
          );
        }
        if (keys.has(String(key.value)))
          throw SyncError.refused(
            `${place(key.range?.[0])}: this key is given twice.`,
            'Remove one of the two.',
          );
        keys.add(String(key.value));
      }
    },
  });
}

function isTyped(parents: readonly unknown[]): boolean {
  let hasNames = false;
  return parents.some((pair, index) => {
    if (!isPair(pair)) return false;
    const option = hasNames ? '' : String(pair.key);
    hasNames = NAMING_KEYS.has(option);
    if (option !== 'fields') return TYPED_KEYS.has(option);
    // Those of `set` are values. A list, and those of `rename`, are names.
    const node = parents[index - 1];
    return isMap(pair.value) && isMap(node) && node.get('use') !== 'rename';
  });
}

/** As numbers, the password 007 and the table 1.10 would silently become 7 and 1.1. */
function keepSpelling(document: Document): void {
  visit(document, {
    Scalar(_, node, parents) {
      const { value, source } = node;
      if (typeof value !== 'number' && typeof value !== 'bigint') return;
      if (String(Number(value)) !== source && !isTyped(parents)) node.value = source;
    },
  });
}

function resolveAliases(toValue: () => unknown, path: string): unknown {
  try {
    return toValue();
  } catch (error) {
    const reason = SyncError.from(error).message.replace(/: .*/s, '');
    throw SyncError.refused(`${path}: ${reason}.`, 'Check its *aliases.');
  }
}

/** An integer that a double cannot hold becomes Extended JSON, so that no digit is lost. */
function toJson(value: unknown, path: string, depth: number): Json {
  if (depth > MAX_DEPTH) throw tooDeep(path);
  if (typeof value === 'bigint') {
    return Number.isSafeInteger(Number(value)) ? Number(value) : { $numberLong: String(value) };
  }
  if (typeof value === 'number' && !Number.isFinite(value)) return { $numberDouble: String(value) };
  if (value instanceof Date) return { $date: value.toISOString() };
  if (Array.isArray(value)) return value.map((item) => toJson(item, path, depth + 1));
  if (!isObject(value)) return value as Json;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, toJson(item, path, depth + 1)]));
}
