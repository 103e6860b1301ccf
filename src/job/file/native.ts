// Parses a job in Tidemark's own dialect.
import { type Document, isCollection, isMap, isNode, isPair, isScalar, type Pair, visit } from 'yaml';
import { SyncError } from '../../plugin/errors.js';
import { isObject } from '../../plugin/helpers/json.js';
import { fitsDouble } from '../../plugin/helpers/numerals.js';
import { HIDDEN } from '../secrets/redact.js';
import { NAMING_KEYS, type SourceFile, TYPED_KEYS } from '../source-file.js';
import { mayContinueSecret } from './split-secrets.js';
import { documentToJson, parseYaml } from './yaml.js';

export async function parseNative(text: string, path: string): Promise<SourceFile> {
  const { document, lineAt } = await parseYaml(text, path);
  keepSpelling(document);
  const data = documentToJson(document, path);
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
        const isWanted = (pair: Pair): boolean => isScalar(pair.key) && String(pair.key.value) === key;
        const pair = isMap(node) ? node.items.find(isWanted) : undefined;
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
    // The `fields` of `set` hold values. A list of `fields`, and the `fields` of `rename`, hold names.
    const node = parents[index - 1];
    return isMap(pair.value) && isMap(node) && node.get('use') !== 'rename';
  });
}

/**
 * Keeps the text of each number that parsing would change: the password 007 would become 7, and the table 1.10 would
 * become 1.1. In an option that keeps types, a number that a double would round becomes a decimal.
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
