import { z } from 'zod';
import { isWithin, type Shape, SyncError, type TransformPlugin, typeAt } from '../../src/plugin/index.js';
import { Type } from '../common/bson/view.js';

import { revive } from '../common/read/filter.js';
import { showNames } from '../common/bson/plain-names.js';
import { Path, put } from './bson/paths.js';
import { decimalText, encode, encodeContainer, isUuid, type Raw } from './bson/raw.js';
import { byPath, parseOption } from './options.js';
import { editStep } from './rows.js';
import { fieldAt, type FieldKind, keyFieldAt, withField } from './shapes.js';

const KINDS: Partial<Record<Type, FieldKind>> = {
  [Type.Bool]: { type: 'boolean' },
  [Type.Int32]: { type: 'int32' },
  [Type.Int64]: { type: 'int64' },
  [Type.Double]: { type: 'double' },
  [Type.String]: { type: 'string' },
  [Type.Date]: { type: 'timestamp', scale: 3 },
};

function constantKind(value: Raw): FieldKind {
  const { type } = value;
  if (type === Type.Binary) return { type: isUuid(value) ? 'uuid' : 'bytes' };
  const digits = type === Type.Decimal128 && /^-?0?(\d*)\.?(\d*)$/.exec(decimalText(value));
  if (!digits) return KINDS[type] ?? { type: 'any' };
  const scale = digits[2]!.length;
  return { type: 'decimal', precision: Math.max(1, digits[1]!.length + scale), scale };
}

function encodeConstant(value: unknown): Raw {
  if (typeof value !== 'number') return encodeContainer(value, encodeConstant) ?? encode(value);
  if (!Number.isInteger(value) || Math.abs(value) >= 2 ** 64) return encode(value);
  if (!Number.isSafeInteger(value))
    throw new Error(
      'a bare number this long loses digits; write it as in { $numberLong: "9007199254740993" }',
    );
  return encode(value === (value | 0) ? value : BigInt(value));
}

const constant = z
  .json()
  .superRefine(parseOption('is not a valid value', (given) => void encodeConstant(revive(showNames(given)))));

const options = z.strictObject({
  fields: byPath(constant).describe('Each field and its value. Extended JSON gives it a type.'),
});

function withConstant(shape: Shape, field: string, value: Raw): Shape {
  const key = keyFieldAt(shape, field);
  if (key)
    throw SyncError.refused(
      `Setting ${field} would give different documents the same key ${key}.`,
      'Set another field, or `drop` the key first.',
    );
  const outer = fieldAt(shape, field) ? undefined : shape.schema?.find(({ name }) => isWithin(field, name));
  if (outer && typeAt(shape, field) === 'absent')
    throw SyncError.refused(
      `${field} cannot be set, since ${outer.name} has the type ${outer.type}.`,
      `Set another field, or \`drop\` ${outer.name} first.`,
    );
  return withField(shape, field, { ...constantKind(value), required: value.type !== Type.Null });
}

export const set: TransformPlugin<z.output<typeof options>> = {
  kind: 'transform',
  description: 'Sets fields to constants.',
  options,
  create({ fields }) {
    const constants = fields.map(
      ([field, value]) => [new Path(field), encodeConstant(revive(value))] as const,
    );
    const setAll = (document: Raw): Raw =>
      constants.reduce((each, [path, value]) => put(each, path, value), document);
    return {
      describe: (input) =>
        constants.reduce((shape, [path, value]) => withConstant(shape, path.text, value), input),
      reads: (wanted) => wanted?.filter((name) => !fields.some(([field]) => field === name)),
      open: (input) => editStep(input, setAll),
    };
  },
};
