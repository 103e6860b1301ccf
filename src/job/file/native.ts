import { type Document, isCollection, isMap, isNode, isPair, isScalar, visit } from 'yaml';
import { type Finding, SyncError } from '../../plugin/errors.js';
import { isObject, type JsonObject } from '../../plugin/helpers/json.js';
import { HIDDEN } from '../secrets/redact.js';
import { mayContinueSecret } from './split-secrets.js';
import { fitsDouble } from '../../plugin/helpers/numerals.js';
import { dataOf, parseYaml } from './yaml.js';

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
  /** In another dialect, the key under which it takes Tidemark's own settings. */
  settingsKey?: string;
  /** The rules that such a file accepts without naming them. */
  impliedRisks?: readonly string[];
  /** What its translation found wrong. That refuses the job, but not the commands that only need its state. */
  mistakes?: Mistake[];
  /** Warnings for `check` and `run`. */
  findings?: Finding[];
}

export async function parseNative(text: string, path: string): Promise<SourceFile> {
  const { document, lineAt } = await parseYaml(text, path);
  keepSpelling(document);
  const data = dataOf(document, path);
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
        if (isMap(node) && pair && mayContinueSecret(node, pair))
          return { line: lineAt(offset), depth: depth + 1, key: [...keys.slice(0, depth), HIDDEN] };
        node = pair ? pair.value : mark;
        depth++;
      }
      return { line: lineAt(offset), depth };
    },
  };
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

/**
 * As numbers, the password 007 and the table 1.10 would silently become 7 and 1.1. Where a number is meant, one
 * that a double would round becomes a decimal.
 */
function keepSpelling(document: Document): void {
  visit(document, {
    Scalar(_, node, parents) {
      const { value, source } = node;
      if (typeof value !== 'number' && typeof value !== 'bigint') return;
      if (source === undefined || String(Number(value)) === source) return;
      if (!isTyped(parents)) node.value = source;
      else if (typeof value === 'number' && /\d/.test(source) && !fitsDouble(source))
        node.value = { $numberDecimal: source };
    },
  });
}
