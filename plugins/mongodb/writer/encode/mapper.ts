import { RowError, truncate } from '../../../../src/plugin/index.js';
import {
  buildDocument,
  buildElement,
  decodeValue,
  encodeElement,
  fieldAt,
} from '../../../common/bson/elements.js';
import { jsonText } from '../../../common/bson/extended-json.js';
import { Type, TYPE_ALIASES, type Walker } from '../../../common/bson/view.js';
import { SOURCE } from '../../../common/write/shared-tables.js';
import type { Layout, WrittenField } from '../layout.js';
import type { FieldOptions, Options } from '../options.js';
import { convert, type FieldPolicy } from './convert.js';
import { DOLLAR, indexElements, renameField, withoutId } from './elements.js';

/** A query by a value of these types finds no document, or the wrong one. */
const NOT_KEY_TYPES: Type[] = [Type.Array, Type.Undefined, Type.Regex];

/** Makes the document to store, and the query that finds it. Throws a `RowError` for one that cannot be stored. */
export class Mapper {
  /** One entry for each value that was not stored exactly, until the caller empties it. */
  readonly converted: string[] = [];
  private readonly conversions: Map<string, FieldOptions>;

  constructor(
    private readonly layout: Layout,
    private readonly options: Options,
  ) {
    this.conversions = new Map(options.fields?.filter(({ type }) => type).map((each) => [each.name, each]));
  }

  document(source: Buffer, fields = this.layout.fields): Buffer {
    const { id } = this.layout;
    const written = fields ? this.pickFields(source, fields) : source;
    if (!id) return written;
    if (!id.parts.some(({ name }) => name === '_id') && fieldAt(written, ['_id'])) {
      const reason = "the stream's key would take its place; name the fields to match by in `key`";
      throw new RowError('_id', reason);
    }
    return buildDocument([this.buildId(source, id), ...withoutId(written)]);
  }

  query(written: Buffer): Buffer {
    const conditions = this.layout.match.map((name) => {
      const field = this.requireKey(fieldAt(written, name.split('.')), name);
      // `$eq` keeps such a key from being read as an operator. It is not always used, because it is slower for `_id`.
      const isLikeOperator = field.type === Type.Document && written[field.at + 5] === DOLLAR;
      if (!isLikeOperator) return renameField(field, name);
      return buildElement(Type.Document, name, buildDocument([renameField(field, '$eq')]));
    });
    return buildDocument(conditions);
  }

  /** For a document that may hold only the stream's key. */
  queryByKey(source: Buffer): Buffer {
    return this.query(this.document(source, this.layout.fields?.filter(({ isKey }) => isKey) ?? null));
  }

  /** Only `_id` may be null. For another field, a query for null also finds the documents that lack it. */
  private requireKey(field: Walker | undefined, name: string): Walker {
    if (!field || (field.type === Type.Null && name !== '_id'))
      throw new RowError(name, 'it has no value, and an upsert needs its key', { kind: 'missing' });
    if (NOT_KEY_TYPES.includes(field.type))
      throw new RowError(name, 'a value of this type cannot be a key', { kind: 'bad-key' });
    return field;
  }

  private buildId(source: Buffer, { parts, label }: NonNullable<Layout['id']>): Buffer {
    const key = this.pickFields(source, parts);
    const values = parts.map(({ name }) => this.requireKey(fieldAt(key, [name]), name));
    if (label === null && values.length === 1) return renameField(values[0]!, '_id');
    const elements = values.map((value) => value.element);
    const labelled = label === null ? elements : [encodeElement(SOURCE, label), ...elements];
    return buildElement(Type.Document, '_id', buildDocument(labelled));
  }

  private pickFields(source: Buffer, fields: WrittenField[]): Buffer {
    const elements = indexElements(source);
    const unchanged = ({ name, from }: WrittenField): Buffer | undefined =>
      name === from && !this.conversions.has(name) ? elements.get(name) : undefined;
    return buildDocument(fields.flatMap((each) => unchanged(each) ?? this.copyField(source, each) ?? []));
  }

  private copyField(source: Buffer, copy: WrittenField): Uint8Array | undefined {
    const { name, from } = copy;
    const field = fieldAt(source, [from], from.split('.'));
    if (!field) return this.options.byPosition ? encodeElement(name, null) : undefined;
    const conversion = this.conversions.get(name);
    if (!conversion) return renameField(field, name);
    try {
      const value = decodeValue(field.type, field.value);
      return encodeElement(name, convert(value, conversion, this.policyFor(copy)));
    } catch (error) {
      const value = truncate(jsonText(field.source, field.type, field.at));
      throw new RowError(
        from,
        `${value} does not fit the field ${name} ${conversion.type!}: ${(error as Error).message}`,
        { kind: 'misfit', valueType: TYPE_ALIASES[field.type], wantedType: conversion.type! },
      );
    }
  }

  private policyFor({ name, type, isKey }: WrittenField): FieldPolicy {
    const { timezone, formats, emptyAsNull } = this.options;
    const count = (what: string): void => void this.converted.push(`${name}: ${what}`);
    // A key allows no loss, because it could then equal another document's key.
    const onLoss = isKey || this.layout.match.includes(name) ? [] : this.options.onLoss;
    return { timezone, formats, emptyAsNull, from: type, count, onLoss };
  }
}
