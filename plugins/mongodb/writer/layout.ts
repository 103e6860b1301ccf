// How a stream's documents are written to a collection. A layout is plain data, which each sink is opened with.
import {
  type FieldType,
  type InspectRequest,
  type Shape,
  SyncError,
  typeAt,
} from '../../../src/plugin/index.js';
import { fillStreamName, isSharedTable, sourceLabel } from '../../common/write/shared-tables.js';
import { fillByPosition } from '../../common/write/positions.js';
import type { Options } from './options.js';

/** A written field, and the dotted path that it is taken from. */
export interface WrittenField {
  name: string;
  from: string;
  type: FieldType;
  /** Set for the stream's key, which is never rounded. */
  isKey: boolean;
}

export interface Layout {
  collection: string;
  /** Null if each document is written whole. */
  fields: WrittenField[] | null;
  /** The written fields by which an upsert finds its document. It is empty if documents are inserted. */
  match: string[];
  /** Set if `_id` is built from the stream's key. In a shared collection, it also holds the stream's `label`. */
  id: { parts: WrittenField[]; label: string | null } | null;
}

function mapField(stream: Shape, name: string, from = name): WrittenField {
  const type = typeAt(stream, from);
  return { name, from, type: type === 'absent' ? 'any' : type, isKey: stream.key.includes(from) };
}

function listWrittenFields(options: Options, stream: Shape, collection: string): WrittenField[] | null {
  const { fields, byPosition, key = [] } = options;
  if (!fields) {
    const names = stream.schema?.map(({ name }) => name);
    const unlisted = key.filter((name) => stream.key.includes(name));
    return names ? [...new Set([...names, ...unlisted])].map((name) => mapField(stream, name)) : null;
  }
  const filled = byPosition ? fillByPosition(stream, fields, collection) : fields;
  return filled.map(({ name, from }) => mapField(stream, name, from));
}

/** `unique` lists the fields of each unique index of the collection. */
export function buildLayout(
  options: Options,
  job: string,
  request: InspectRequest,
  unique: string[][],
): Layout {
  const { stream } = request;
  const collection = fillStreamName(options.collection, stream.name);
  const fields = listWrittenFields(options, stream, collection);
  const matchBy = (match: string[], id: Layout['id'] = null): Layout => ({ collection, fields, match, id });
  if (options.key) return matchBy(options.key);
  if (options.mode === 'insert') return matchBy([]);

  const writtenId = fields?.find(({ name }) => name === '_id');
  if (writtenId && !writtenId.isKey && (options.mode ?? stream.key[0])) return matchBy(['_id']);
  if (stream.key.length === 0) {
    if (options.mode === undefined) return matchBy([]);
    throw SyncError.refused(
      `\`mode: upsert\` needs a key to find documents by, and ${stream.name} has none.`,
      'Name the fields in `key`.',
    );
  }

  const holders = stream.key.map((field) =>
    fields ? [writtenId, ...fields].find((each) => each?.from === field) : mapField(stream, field),
  );
  const parts = holders.map((holder, index) => holder ?? mapField(stream, stream.key[index]!));
  if (isSharedTable(options.collection, options.source, request))
    return matchBy(['_id'], { parts, label: sourceLabel(job, options.source, options.collection, request) });

  const names = parts.map(({ name }) => name);
  const isIndexed = [['_id'], ...unique].some(
    (index) => index.length === names.length && index.every((name) => names.includes(name)),
  );
  if (isIndexed && !holders.includes(undefined)) return matchBy(names);
  return matchBy(['_id'], { parts, label: null });
}
