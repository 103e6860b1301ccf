// The checks of a collection that the writer makes before a run.
import { type Endpoint, type InspectRequest, type Rule, typeAt } from '../../../src/plugin/index.js';
import { fieldAt } from '../../common/bson/elements.js';
import { mayHaveTextKey } from '../../common/write/checks.js';
import { hasSiblings, SOURCE } from '../../common/write/shared-tables.js';
import { renameField } from './encode/elements.js';
import type { Layout } from './layout.js';
import type { Options } from './options.js';
import type { CollectionInfo } from './collection-info.js';

export interface CollectionFacts {
  options: Options;
  request: InspectRequest;
  layout: Layout;
  endpoint: Endpoint;
  existing: CollectionInfo | undefined;
  /** Any one document of the collection. */
  example: Buffer | undefined;
}

export function lacksIndex({ layout: { match }, existing }: CollectionFacts): boolean {
  const leading = ['_id', ...(existing?.indexes.map((fields) => fields[0]!) ?? [])];
  return match.length > 0 && !leading.some((field) => match.includes(field));
}

/** Whether a stored document's `_id` has the form that this stream would give it. */
function isKeyedAlike(document: Buffer, { parts, label }: NonNullable<Layout['id']>): boolean {
  if (label !== null) return fieldAt(document, ['_id', SOURCE]) !== undefined;
  if (parts.length > 1) return parts.every(({ name }) => fieldAt(document, ['_id', name]));
  const [id, key] = [fieldAt(document, ['_id']), fieldAt(document, [parts[0]!.name])];
  return !id || !key || renameField(key, '_id').equals(id.element);
}

const formatCreateIndex = (collection: string, fields: string[]): string =>
  `db.getCollection(${JSON.stringify(collection)}).createIndex({ ${fields.map((name) => `${JSON.stringify(name)}: 1`).join(', ')} }, { unique: true })`;

/** The rules about the collection's documents. Their findings may be gone once `clear` has emptied it. */
export const CONTENT_RULES: Rule<CollectionFacts>[] = [
  {
    rule: 'collection-key',
    level: 'fatal',
    test({ layout: { id, collection }, endpoint, example }) {
      if (!id || !example || isKeyedAlike(example, id)) return false;
      const names = id.parts.map(({ name }) => name);
      return {
        message: `${endpoint.name} has documents whose _id is not made of ${id.label === null ? "the stream's key" : 'a source and a key'}, so an upsert would add a second one beside each.`,
        fix: `Name the fields to match by in \`key\`, and run ${formatCreateIndex(collection, names)}.`,
      };
    },
  },
  {
    rule: 'collection-index',
    level: 'warning',
    test: (facts) =>
      facts.example !== undefined &&
      lacksIndex(facts) && {
        message: `No index of ${facts.endpoint.name} starts with ${facts.layout.match.join(' or ')}, so every upsert scans it.`,
        fix: `Run ${formatCreateIndex(facts.layout.collection, facts.layout.match)}.`,
      },
  },
];

export const RULES: Rule<CollectionFacts>[] = [
  ...CONTENT_RULES,
  {
    rule: 'collection-kind',
    level: 'fatal',
    test({ existing, layout, endpoint: { name } }) {
      if (existing?.type === 'view')
        return {
          message: `${name} is a view, which takes no writes.`,
          fix: 'Write to the collection behind it.',
        };
      if (existing?.type !== 'timeseries' || layout.match.length === 0) return false;
      return { message: `${name} is a time series, which takes no upserts.`, fix: 'Set `mode: insert`.' };
    },
  },
  {
    rule: 'key-folded',
    level: 'fatal',
    test({ existing, layout, endpoint, options, request }) {
      if (!existing?.foldsText || layout.match.length === 0) return false;
      const message = `The collation of ${endpoint.name} treats some different texts as equal, so documents with such keys replace each other.`;
      const fix = 'Write to a collection that has no collation.';
      return (options.key !== undefined || mayHaveTextKey(request.stream)) && { message, fix };
    },
  },
  {
    rule: 'table-shared-keys',
    level: 'fatal',
    test: ({ options, request, layout: { match, id }, endpoint }) =>
      match.length > 0 &&
      !id &&
      hasSiblings(options.collection, request) && {
        message: `Several streams share ${endpoint.name}, and their documents replace each other where ${match.join(' and ')} is equal.`,
        fix: 'Remove `key`, or put {stream} in `collection`.',
      },
  },
  {
    rule: 'key-unwritten',
    level: 'fatal',
    test({ layout: { match, fields, id }, request: { stream } }) {
      const isWritten = (path: string): boolean =>
        fields
          ? fields.some(({ name }) => name === path.split('.', 1)[0])
          : typeAt(stream, path) !== 'absent';
      const unwritten = id ? [] : match.filter((path) => !isWritten(path));
      return unwritten.map((path) => ({
        message: `\`key\` names ${path}, which is not among the written fields.`,
        fix: 'Add it to `fields`, or correct `key`.',
      }));
    },
  },
];
