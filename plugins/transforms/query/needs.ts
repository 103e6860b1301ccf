// Finds the types that a condition needs its fields to have. Values of different kinds never match, so comparing a CSV
// column of text with a number would silently filter every row.
import { FIELD_TYPES, type FieldType, type Need } from '../../../src/plugin/index.js';
import { Type, TYPE_ALIASES } from '../../common/bson/view.js';
import { encode } from '../bson/raw.js';

/** One operator on one field. */
export interface OperatorUse {
  path: string;
  operator: string;
  operand: unknown;
}

const COMPARES = /^\$(eq|ne|gte?|lte?|n?in)$/;
const NUMBERS: readonly FieldType[] = ['int32', 'int64', 'uint64', 'double', 'decimal'];
/** Text also stands for a value of any type that can travel as text. */
const TEXTS = FIELD_TYPES.filter((type) => !['boolean', 'int32', 'int64', 'double'].includes(type));

function typesLike(operand: unknown): readonly FieldType[] {
  if (operand === null) return [];
  if (operand instanceof RegExp || typeof operand === 'string') return TEXTS;
  const { type } = encode(operand);
  if (type === Type.Bool) return ['boolean'];
  if (type === Type.Date) return ['timestamp', 'date'];
  return TYPE_ALIASES[type] === 'number' ? NUMBERS : FIELD_TYPES;
}

function typesFor({ operator, operand }: OperatorUse): readonly FieldType[] {
  if (operator === '$exists') return [];
  return COMPARES.test(operator) ? [operand].flat().flatMap(typesLike) : FIELD_TYPES;
}

/** A field may have any type that fits at least one of its uses. */
export function needsOf(uses: readonly OperatorUse[]): Need[] {
  return [...new Set(uses.map(({ path }) => path))].map((field) => {
    const types = [...new Set(uses.filter(({ path }) => path === field).flatMap(typesFor))];
    return types.length === 0 || types.length === FIELD_TYPES.length ? { field } : { field, types };
  });
}
