// Lists what a MongoDB query compares its fields with.
import type { Document } from 'bson';
import { type Comparison, valueType, type ValueType } from '../../../src/plugin/index.js';
import { isPlain } from '../bson/plain-names.js';

const COMPARES = /^\$(eq|ne|gte?|lte?|n?in|all|regex)$/;

function typeOf(operand: unknown): ValueType | undefined {
  if (operand instanceof RegExp || (operand as Document | null)?._bsontype === 'BSONRegExp') return 'string';
  // Empty text, like null, is a guard against fields that were left blank.
  return operand === '' ? undefined : valueType(operand);
}

/** A list offers a choice, so one value of the right type is enough. */
function compared(field: string, operand: unknown): Comparison[] {
  const types = [...new Set([operand].flat().flatMap((each) => typeOf(each) ?? []))];
  return types.length > 0 ? [{ field, types }] : [];
}

function ofField(field: string, condition: unknown): Comparison[] {
  if (!isPlain(condition)) return compared(field, condition);
  // Who asks for a type knows that the field may have another.
  if ('$type' in condition) return [];
  return Object.entries(condition).flatMap(([operator, operand]) => {
    if (operator === '$not') return ofField(field, operand);
    if (operator === '$elemMatch' && isPlain(operand))
      return [...ofField(field, operand), ...comparisonsOf(operand, `${field}.`)];
    return COMPARES.test(operator) ? compared(field, operand) : [];
  });
}

/** Branches that compare one field with several types are written for a field that may have any of them. */
function ofAlternatives(branches: Comparison[][]): Comparison[] {
  return branches.flatMap((branch) => {
    const others = branches.filter((each) => each !== branch).flat();
    return branch.map(({ field, types }) => {
      const more = others.flatMap((other) => (other.field === field ? other.types : []));
      return { field, types: [...new Set([...types, ...more])] };
    });
  });
}

/** Follows only a field that is compared with a constant, as in `{ $gte: ['$day', '2026'] }`. */
function ofExpression(expression: unknown): Comparison[] {
  const [operator = '', operands] = (isPlain(expression) && Object.entries(expression)[0]) || [];
  if (!Array.isArray(operands)) return [];
  if (operator === '$and') return operands.flatMap(ofExpression);
  if (operator === '$or') return ofAlternatives(operands.map(ofExpression));
  const [left, right] = operands as unknown[];
  const isConstant = typeof right !== 'string' || !right.startsWith('$');
  const isField = typeof left === 'string' && /^\$[^$]/.test(left);
  return COMPARES.test(operator) && isField && isConstant ? compared(left.slice(1), right) : [];
}

export function comparisonsOf(query: Document, prefix = ''): Comparison[] {
  return Object.entries<unknown>(query).flatMap(([name, condition]) => {
    if (name === '$expr') return ofExpression(condition);
    if (!name.startsWith('$')) {
      const found = ofField(prefix + name, condition);
      return found.length > 0 ? found : [{ field: prefix + name, types: [] }];
    }
    if (!/^\$(and|or|nor)$/.test(name) || !Array.isArray(condition)) return [];
    const branches = condition.filter(isPlain).map((branch) => comparisonsOf(branch, prefix));
    return name === '$and' ? branches.flat() : ofAlternatives(branches);
  });
}
