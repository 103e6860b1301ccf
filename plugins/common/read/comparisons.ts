// Lists what a MongoDB query compares its fields with.
import type { Document } from 'bson';
import { type Comparison, valueType, type ValueType } from '../../../src/plugin/index.js';
import { isPlain } from '../bson/plain-names.js';

const COMPARES = /^\$(eq|ne|gte?|lte?|n?in|all|regex)$/;

function operandType(operand: unknown): ValueType | undefined {
  if (operand instanceof RegExp || (operand as Document | null)?._bsontype === 'BSONRegExp') return 'string';
  // A query compares with empty text, as with null, to find blank fields of any type.
  return operand === '' ? undefined : valueType(operand);
}

/** If the operand is a list, the field may have the type of any of its items. */
function comparisonWith(field: string, operand: unknown): Comparison[] {
  const types = [...new Set([operand].flat().flatMap((each) => operandType(each) ?? []))];
  return types.length > 0 ? [{ field, types }] : [];
}

function inCondition(field: string, condition: unknown): Comparison[] {
  if (!isPlain(condition)) return comparisonWith(field, condition);
  // A condition with $type shows that its author expects several types.
  if ('$type' in condition) return [];
  return Object.entries(condition).flatMap(([operator, operand]) => {
    if (operator === '$not') return inCondition(field, operand);
    if (operator === '$elemMatch' && isPlain(operand))
      return [...inCondition(field, operand), ...listComparisons(operand, `${field}.`)];
    return COMPARES.test(operator) ? comparisonWith(field, operand) : [];
  });
}

/** If the branches of an $or compare one field with different types, the field may have any of those types. */
function mergeAlternatives(branches: Comparison[][]): Comparison[] {
  return branches.flatMap((branch) => {
    const others = branches.filter((each) => each !== branch).flat();
    return branch.map(({ field, types }) => {
      const more = others.flatMap((other) => (other.field === field ? other.types : []));
      return { field, types: [...new Set([...types, ...more])] };
    });
  });
}

/** Finds only comparisons of a field with a constant, as in `{ $gte: ['$day', '2026'] }`. */
function inExpression(expression: unknown): Comparison[] {
  const [operator = '', operands] = (isPlain(expression) && Object.entries(expression)[0]) || [];
  if (!Array.isArray(operands)) return [];
  if (operator === '$and') return operands.flatMap(inExpression);
  if (operator === '$or') return mergeAlternatives(operands.map(inExpression));
  const [left, right] = operands as unknown[];
  const isConstant = typeof right !== 'string' || !right.startsWith('$');
  const isField = typeof left === 'string' && /^\$[^$]/.test(left);
  return COMPARES.test(operator) && isField && isConstant ? comparisonWith(left.slice(1), right) : [];
}

export function listComparisons(query: Document, prefix = ''): Comparison[] {
  return Object.entries<unknown>(query).flatMap(([name, condition]) => {
    if (name === '$expr') return inExpression(condition);
    if (!name.startsWith('$')) {
      const found = inCondition(prefix + name, condition);
      return found.length > 0 ? found : [{ field: prefix + name, types: [] }];
    }
    if (!/^\$(and|or|nor)$/.test(name) || !Array.isArray(condition)) return [];
    const branches = condition.filter(isPlain).map((branch) => listComparisons(branch, prefix));
    return name === '$and' ? branches.flat() : mergeAlternatives(branches);
  });
}
