import { BsonView, Type, Walker } from '../../../../common/bson/view.js';
import { ConversionError } from '../../../../common/convert/loss.js';
import type { ColumnType } from '../../../sql/types.js';
import {
  appending,
  type ColumnPolicy,
  type Encode,
  MISSING_AS_DEFAULT,
  orElse,
  wrongType,
} from '../encode.js';

export function isAbsent(type: Type): boolean {
  return type === Type.Missing || type === Type.Null || type === Type.Undefined;
}

/** The default of these types is empty, so it cannot be mistaken for a value from the source. */
export function isCollection({ kind }: ColumnType): boolean {
  return kind === 'array' || kind === 'map' || kind === 'json';
}

const NULL = Buffer.of(1);

export function nullable(inner: Encode, policy: ColumnPolicy): Encode {
  const encode: Encode = (out, source, type, at) => {
    if (isAbsent(type)) out.byte(1);
    else {
      out.byte(0);
      inner(out, source, type, at);
    }
  };
  return orElse(encode, appending(NULL), policy);
}

/** For an item that is not Nullable: a missing one takes the type's default, and a null does not fit. */
export function notNull(inner: Encode, column: ColumnType, fallback: Buffer, policy: ColumnPolicy): Encode {
  return (out, source, type, at) => {
    if (!isAbsent(type)) inner(out, source, type, at);
    else if (type !== Type.Missing) throw new ConversionError('it holds a null');
    else {
      if (!isCollection(column)) policy.count(MISSING_AS_DEFAULT);
      out.append(fallback);
    }
  };
}

export function array(item: Encode): Encode {
  return (out, source, type, at) => {
    if (type !== Type.Array) throw wrongType();
    const start = out.claim(1);
    const limit = source.documentEnd(at);
    let count = 0;
    for (let field = at + 4; field < limit; count++) {
      const itemType = source.bytes[field] as Type;
      const itemAt = source.nameEnd(field + 1, limit);
      field = source.valueEnd(itemType, itemAt, limit);
      item(out, source, itemType, itemAt);
    }
    out.varintAt(start, count);
  };
}

/** Encodes the field at `path` of a document. Each column of a Nested structure does this with each item. */
export function nestedField(path: readonly Uint8Array[], inner: Encode): Encode {
  return (out, source, type, at) => {
    if (type !== Type.Document) throw wrongType();
    const field = new Walker(source);
    if (field.find(at, path)) inner(out, source, field.type, field.at);
    else inner(out, source, Type.Missing, 0);
  };
}

/** A field's name as a BSON string, so that a key converts as any text does. */
function nameAsString({ source, nameAt, at }: Walker): BsonView {
  const bytes = Buffer.allocUnsafe(4 + at - nameAt);
  bytes.writeInt32LE(at - nameAt);
  source.bytes.copy(bytes, 4, nameAt, at);
  return new BsonView(bytes);
}

export function map(key: Encode, value: Encode): Encode {
  return (out, source, type, at) => {
    if (type !== Type.Document) throw wrongType();
    const start = out.claim(1);
    let count = 0;
    for (const field = new Walker(source, at); field.next(); count++) {
      key(out, nameAsString(field), Type.String, 0);
      value(out, source, field.type, field.at);
    }
    out.varintAt(start, count);
  };
}

/** Takes a document by name, or an array by position. A document with further fields does not fit. */
export function tuple(items: readonly { name: string | undefined; encode: Encode }[]): Encode {
  const places = new Map(
    items.flatMap(({ name }, place) => (name === undefined ? [] : [[name, place] as const])),
  );
  return (out, source, type, at) => {
    if (type !== Type.Array && (type !== Type.Document || places.size === 0)) throw wrongType();
    const values: { type: Type; at: number }[] = [];
    for (const field = new Walker(source, at); field.next();) {
      const place = type === Type.Array ? values.length : places.get(field.name);
      if (place === undefined) throw new ConversionError(`it has no place for the field ${field.name}`);
      values[place] = { type: field.type, at: field.at };
    }
    if (type === Type.Array && values.length !== items.length)
      throw new ConversionError(`it has ${values.length} items`);
    items.forEach(({ encode }, place) => {
      encode(out, source, values[place]?.type ?? Type.Missing, values[place]?.at ?? 0);
    });
  };
}
