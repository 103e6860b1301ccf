// How documents reach one collection. Plain data: the coordinator makes it, and each task follows it.
import {
  type FieldType,
  type InspectRequest,
  type Shape,
  SyncError,
  typeAt,
} from '../../../src/plugin/index.js';
import { fieldsByPosition } from '../../common/write/positions.js';
import { sourceLabel } from '../../common/write/shared-tables.js';
import type { Options } from './options.js';

/** A written field, and the dotted path that it is taken from. */
export interface Copy {
  name: string;
  from: string;
  type: FieldType;
  /** Set for the stream's key, which is never rounded. */
  isKey: boolean;
}

export interface Layout {
  collection: string;
  /** Null to pass each document on whole. */
  fields: Copy[] | null;
  /** The written fields by which an upsert finds its document. Empty to insert. */
  match: string[];
  /** Set if `_id` is made of the stream's key, with a `label` in a shared collection. */
  id: { parts: Copy[]; label: string | null } | null;
}

export const SOURCE = '_source';

export function collectionFor({ collection }: Options, stream: string): string {
  return collection.replaceAll('{stream}', () => stream);
}

export function hasSiblings(options: Options, { manyReaders, manyStreams }: InspectRequest): boolean {
  return manyReaders || (manyStreams && !options.collection.includes('{stream}'));
}

function copy(stream: Shape, name: string, from = name): Copy {
  const type = typeAt(stream, from);
  return { name, from, type: type === 'absent' ? 'any' : type, isKey: stream.key.includes(from) };
}

function fieldsOf(
  { fields, byPosition, key = [] }: Options,
  stream: Shape,
  collection: string,
): Copy[] | null {
  if (!fields) {
    const names = stream.schema?.map(({ name }) => name);
    const unlisted = key.filter((name) => stream.key.includes(name));
    return names ? [...new Set([...names, ...unlisted])].map((name) => copy(stream, name)) : null;
  }
  const sources = byPosition
    ? fieldsByPosition(
        stream,
        fields.map(({ name }) => name),
        collection,
      )
    : undefined;
  return fields.map(({ name, from }, index) => copy(stream, name, sources?.[index]!.name ?? from));
}

/** `unique` are the fields of each of the collection's unique indexes. */
export function layoutOf(options: Options, job: string, request: InspectRequest, unique: string[][]): Layout {
  const { stream } = request;
  const collection = collectionFor(options, stream.name);
  const fields = fieldsOf(options, stream, collection);
  const by = (match: string[], id: Layout['id'] = null): Layout => ({ collection, fields, match, id });
  if (options.key) return by(options.key);
  if (options.mode === 'insert') return by([]);

  const writtenId = fields?.find(({ name }) => name === '_id');
  if (writtenId && !writtenId.isKey && (options.mode ?? stream.key[0])) return by(['_id']);
  if (stream.key.length === 0) {
    if (options.mode === undefined) return by([]);
    throw SyncError.refused(
      `\`mode: upsert\` needs a key to find documents by, and ${stream.name} has none.`,
      'Name the fields in `key`.',
    );
  }

  const holders = stream.key.map((field) =>
    fields ? [writtenId, ...fields].find((each) => each?.from === field) : copy(stream, field),
  );
  const parts = holders.map((holder, index) => holder ?? copy(stream, stream.key[index]!));
  if (options.source !== undefined || hasSiblings(options, request))
    return by(['_id'], { parts, label: sourceLabel(job, options.source, options.collection, request) });

  const names = parts.map(({ name }) => name);
  const isIndexed = [['_id'], ...unique].some(
    (index) => index.length === names.length && index.every((name) => names.includes(name)),
  );
  return isIndexed && !holders.includes(undefined) ? by(names) : by(['_id'], { parts, label: null });
}
