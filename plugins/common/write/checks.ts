// Parts of the checks that several writers make before a run.
import { type Shape, typeAt } from '../../../src/plugin/index.js';

/** Whether two of a stream's keys could differ only in what a collation ignores, such as letter case. */
export function mayHaveTextKey(stream: Shape): boolean {
  const { key, keyTypes = [] } = stream;
  if (keyTypes.length > 0) return keyTypes.some((type) => type === 'string' || type === 'object');
  return key.length === 0 || key.some((field) => ['string', 'any'].includes(typeAt(stream, field)));
}

/** Lists the dotted paths that `fields` are filled from, and the top-level field of each path. */
export function withTopLevelFields(fields: readonly { from: string }[]): string[] {
  return [...new Set(fields.flatMap(({ from }) => [from, from.split('.', 1)[0]!]))];
}
