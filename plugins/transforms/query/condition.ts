// Compiles a condition in MongoDB's query language. Mingo parses it, and our own operators test the BSON bytes.
import type { BSONRegExp, Document } from 'bson';
import { Context } from 'mingo/core';
import { $and, $nor, $not, $or } from 'mingo/operators/query/logical';
import { Query } from 'mingo/query';
import type { Shape } from '../../../src/plugin/index.js';
import { hideNames, isPlain, showNames, shownName } from '../../common/bson/plain-names.js';
import { Type } from '../../common/bson/view.js';
import { filterOption } from '../../common/read/filter.js';
import { get, Path } from '../bson/paths.js';
import { current, isContainer, type Raw, readItems, walk } from '../bson/raw.js';
import { parseOption } from '../options.js';
import { compileRegex } from '../regex.js';
import { fieldAt } from '../shapes.js';
import { compileExpression } from './expression.js';
import type { OperatorUse } from './needs.js';
import { OPERATORS, type QueriedField, type Test } from './operators.js';
import { MISSING, applySchemaType } from './order.js';

const NO_SHAPE: Shape = { key: [] };
/** Stands for an array's item itself, in `$elemMatch`. No field has this name. */
const ITEM = '\0';
const LOGICAL = /^\$(and|or|nor)$/;

const isOperator = (name: string): boolean => name.startsWith('$');
const isTopLevel = (name: string): boolean => LOGICAL.test(name) || name === '$expr';

function asRegex(value: unknown): { pattern: string; options: string } | undefined {
  if (value instanceof RegExp) return { pattern: value.source, options: value.flags };
  return (value as BSONRegExp | null)?._bsontype === 'BSONRegExp' ? (value as BSONRegExp) : undefined;
}

/** Translates the regular expressions, and refuses what MongoDB would refuse and mingo would not. */
function prepare(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(prepare);
  const regex = asRegex(value);
  if (regex) return compileRegex(regex.pattern, regex.options, 'pcre');
  if (!isPlain(value)) return value;

  const { $regex, $options = '', ...rest } = value;
  delete rest.$comment;
  const entries = Object.entries(rest).map(([name, operand]): [string, unknown] => {
    if (name === '$where') throw new Error('$where would run code; use a `script` step');
    const misplaced = !isOperator(name) && isPlain(operand) && Object.keys(operand).find(isTopLevel);
    if (misplaced) throw new Error(`${misplaced} cannot stand under a field`);
    if (name === '$expr') return [name, operand];
    if (LOGICAL.test(name) && !(Array.isArray(operand) && operand.length > 0 && operand.every(isPlain)))
      throw new Error(`${name} needs a list of conditions`);
    if (name === '$not' && !asRegex(operand) && !(isPlain(operand) && Object.keys(operand).some(isOperator)))
      throw new Error('$not needs an operator or a regular expression');
    return [name, prepare(operand)];
  });
  if ($regex !== undefined || $options !== '') {
    const given = typeof $regex === 'string' ? { pattern: $regex, options: '' } : asRegex($regex);
    if (!given || typeof $options !== 'string')
      throw new Error('$regex needs a pattern, and $options letters');
    entries.push(['$regex', compileRegex(given.pattern, given.options + $options, 'pcre')]);
  }
  return Object.fromEntries(entries);
}

function queriedField(name: string, shape: Shape): QueriedField {
  const path = name === ITEM ? null : new Path(name);
  const type = fieldAt(shape, name)?.type;
  const some = (test: Visit): Test => {
    const visit: Visit = (value, isItem) => test(applySchemaType(value, type), isItem);
    return (document) => reaches(document, path, visit);
  };
  const someItem = (test: Test): Test =>
    some(
      (value, isItem) => test(value) || (!isItem && value.type === Type.Array && readItems(value).some(test)),
    );
  return {
    type,
    some,
    someItem: path ? someItem : (test) => test,
    element(condition) {
      const [first = ''] = Object.keys(condition);
      if (isOperator(first) && !LOGICAL.test(first)) return compile({ [ITEM]: condition }, NO_SHAPE).test;
      const { test } = compile(condition, NO_SHAPE);
      return (item) => isContainer(item) && test(item);
    },
  };
}

interface Condition {
  test: Test;

  uses: OperatorUse[];
}

function compile(condition: Document, shape: Shape): Condition {
  const uses: OperatorUse[] = [];
  const onFields = Object.entries(OPERATORS).map(([name, operator]) => [
    name,
    (selector: string, operand: unknown): Test => {
      const path = shownName(selector);
      uses.push({ path, operator: name, operand: showNames(operand) });
      return operator(showNames(operand), queriedField(path, shape));
    },
  ]);
  const $expr = (_: string, operand: unknown): Test => {
    const expression = compileExpression(showNames(operand), shape);
    uses.push(...expression.paths.map((path) => ({ path, operator: '$expr', operand })));
    return expression.test;
  };
  const operators = { $and, $or, $nor, $not, $expr, ...(Object.fromEntries(onFields) as object) };
  const context = Context.init({ query: operators as never });
  const query = new Query(hideNames(condition), { context, scriptEnabled: false });
  return { test: (document) => query.test(document as never), uses };
}

/** Throws for an invalid condition. `shape` tells which text fields stand for a time or a number. */
export function compileCondition(condition: Document, shape = NO_SHAPE): Condition {
  return compile(prepare(condition) as Document, shape);
}

export const conditionOption = filterOption.transform(
  parseOption('is not a valid query', (condition: Document) => {
    compileCondition(condition);
    return condition;
  }),
);

/**
 * `isItem` is set for a value that the path names by its index in an array. If it is an array too, its items are not
 * tested.
 */
type Visit = (value: Raw, isItem?: boolean) => boolean;

/**
 * Whether any value at the path passes `test`, by MongoDB's rules for arrays. If there is none, `MISSING` is tested.
 */
function reaches(value: Raw, path: Path | null, test: Visit): boolean {
  if (!path) return test(value);
  if (value.type === Type.Array) {
    const { tail } = path;
    const passes = (item: Raw): boolean =>
      tail ? get(item, tail) !== undefined && reaches(item, tail, test) : test(item, true);
    return readItems(value).some(
      (item, index) =>
        (index === path.index && passes(item)) || (item.type === Type.Document && reaches(item, path, test)),
    );
  }
  if (value.type !== Type.Document) return test(MISSING);
  let isFound = false;
  for (const field = walk(value); field.next();) {
    const rest = path.after(field);
    if (rest === undefined) continue;
    if (reaches(current(field, value), rest, test)) return true;
    isFound = true;
  }
  return !isFound && test(MISSING);
}
