// Evaluates `$expr`. Mingo does the arithmetic with JavaScript's numbers, and our own comparisons are exact.
import { createRequire } from 'node:module';
import { Context, evalExpr } from 'mingo/core';
import type { Options } from 'mingo/types';
import { type FieldType, RowError, type Shape } from '../../../src/plugin/index.js';
import { Type } from '../../common/bson/view.js';

import { isPlain } from '../../common/bson/plain-names.js';
import { compareQuantities, parseQuantity, toExactNumber, toRatio } from '../bson/numbers.js';
import {
  decimalText,
  decode,
  decodeContainer,
  encode,
  encodeContainer,
  isContainer,
  type Raw,
  readEntries,
  readString,
} from '../bson/raw.js';
import { fieldAt } from '../shapes.js';
import type { Test } from './operators.js';
import { compare, magnitude, MISSING, type Ordered, applySchemaType } from './order.js';

/** A number or a time that JavaScript would round. It can be compared, but computing with it fails. */
class WideValue {
  constructor(readonly value: Ordered) {}

  toString(): never {
    throw new Error('a value has too many digits to compute with');
  }
}

function toPlain(raw: Raw, type?: FieldType): unknown {
  if (isContainer(raw)) return decodeContainer(raw, toPlain);
  const value = applySchemaType(raw, type);
  const exact = magnitude(value);
  if (exact === undefined) return decode(raw);
  if (value.type === Type.Date) {
    const { top, bottom } = toRatio(exact);
    const date = new Date(Number(top / bottom));
    return compareQuantities(date.getTime(), exact) === 0 ? date : new WideValue(value);
  }
  if (typeof exact === 'number') return exact;
  if (value.type === Type.Int64) return new WideValue(value);
  const text = raw.type === Type.String ? readString(raw) : decimalText(raw);
  return toExactNumber(text) ?? new WideValue(value);
}

function toOrdered(value: unknown): Ordered {
  if (value === undefined) return MISSING;
  if (value instanceof WideValue) return value.value;
  if (typeof value === 'number' && !Number.isInteger(value))
    return { ...encode(value), exact: parseQuantity(String(value)) };
  return encodeContainer(value, toOrdered) ?? encode(value);
}

type Operator = (document: object, operand: unknown, options: Options) => unknown;

/** `prepare` has checked that the operand is a list of two values. */
function pairwise(combine: (a: unknown, b: unknown) => unknown): Operator {
  return (document, operand, options) =>
    combine(...(evalExpr(document, operand, options) as [unknown, unknown]));
}

const comparePlain = (a: unknown, b: unknown): number => Math.sign(compare(toOrdered(a), toOrdered(b)));

const COMPARISONS: Record<string, Operator> = {
  $cmp: pairwise(comparePlain),
  $eq: pairwise((a, b) => comparePlain(a, b) === 0),
  $ne: pairwise((a, b) => comparePlain(a, b) !== 0),
  $gt: pairwise((a, b) => comparePlain(a, b) > 0),
  $gte: pairwise((a, b) => comparePlain(a, b) >= 0),
  $lt: pairwise((a, b) => comparePlain(a, b) < 0),
  $lte: pairwise((a, b) => comparePlain(a, b) <= 0),
  $in: pairwise((a, list) => {
    if (!Array.isArray(list)) throw new Error('$in needs an array');
    return list.some((item) => comparePlain(a, item) === 0);
  }),
};

/** These run code, differ on every run, or ask for a BSON type that the values no longer have. */
const REFUSED = /^\$(function|accumulator|rand|sampleRate|type|isNumber)$/;

/** Checks the operators, and gives the expression with plain constants. Adds the paths that it reads. */
function prepare(expression: unknown, known: object, paths: string[], isLiteral = false): unknown {
  if (Array.isArray(expression)) return expression.map((item) => prepare(item, known, paths, isLiteral));
  if (typeof expression === 'string' && !isLiteral) {
    if (/^\$\$(ROOT|CURRENT)$|[$.]__proto__(\.|$)/.test(expression))
      throw new Error(`${expression} is not supported in $expr`);
    const [, path] = /^\$(?:\$(?:ROOT|CURRENT)\.)?([^$].*)/s.exec(expression) ?? [];
    if (path !== undefined) paths.push(path);
  }
  if (!isPlain(expression)) return expression instanceof RegExp ? expression : toPlain(encode(expression));
  return Object.fromEntries(
    Object.entries(expression).map(([name, operand]) => {
      if (!isLiteral && name.startsWith('$') && (REFUSED.test(name) || !(name in known)))
        throw new Error(`${name} is not supported in $expr`);
      if (!isLiteral && name in COMPARISONS && !(Array.isArray(operand) && operand.length === 2))
        throw new Error(`${name} needs a list of two values`);
      return [name, prepare(operand, known, paths, isLiteral || name === '$literal')];
    }),
  );
}

export function compileExpression(given: unknown, shape: Shape): { test: Test; paths: string[] } {
  // The operators are loaded on first use, because they are many files and few conditions need them.
  const library = createRequire(import.meta.url)('mingo/operators/expression') as Record<string, Operator>;
  const operators = { ...library, ...COMPARISONS };
  const options = { context: Context.init({ expression: operators }), scriptEnabled: false } as Options;
  const paths: string[] = [];
  const expression = prepare(given, operators, paths);
  const names = new Set(paths.map((path) => path.split('.', 1)[0]));

  function test(document: Raw): boolean {
    const fields = readEntries(document).filter(([name]) => names.has(name));
    try {
      const plain = fields.map(([name, value]) => [name, toPlain(value, fieldAt(shape, name)?.type)]);
      const result = evalExpr(Object.fromEntries(plain), expression, options);
      return result != null && result !== false && result !== 0;
    } catch (error) {
      throw new RowError(paths.length === 1 ? paths[0]! : null, `$expr failed: ${(error as Error).message}`);
    }
  }
  return { test, paths };
}
