// Partitions by the time of creation are common, and that time seldom changes. If it does, the document has rows in
// two partitions. FINAL crosses partitions, but it picks the new row only if that has a greater version.
import type { InspectRequest } from '../../../../src/plugin/index.js';
import { meansLastChanged } from '../../../common/read/last-changed-name.js';
import { isVolatile } from '../table/defaults.js';
import { fieldColumnsOf } from '../schema/build-layout.js';
import { changingInputs, inputsOf, partitionKeyOf } from '../table/placement.js';
import { occurs } from './sample.js';
import type { Column, Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';
import { versionOf } from '../table/versions.js';

export function isNamedForCreation({ name, type }: Column): boolean {
  return (
    type.includes('Date') && /^_?((gmt|date)_?)?(creat(ed?|ion)|insert(ed)?)_?(at|on|date|time)?$/i.test(name)
  );
}

/** Whether each update gets a greater version: from one of the `growing` columns, or from the time of its insert. */
export function versionGrows(table: Table, growing: readonly string[]): boolean {
  return inputsOf(versionOf(table), table).some(
    (column) =>
      !isNamedForCreation(column) &&
      (growing.includes(column.name) || /\bnow\w*\(/i.test(column.defaultExpression)),
  );
}

/**
 * The columns behind the table's partitions that hold a document's time of creation. The name is not enough: a
 * `created_at DEFAULT now()` that no field fills is the time of each insert. Only such a DEFAULT costs a sample.
 */
export async function creationTimesOf(
  table: Table,
  target: Target,
  request: InspectRequest,
): Promise<string[]> {
  const filled = fieldColumnsOf(table, target).map(({ name }) => name);
  const names: string[] = [];
  for (const column of changingInputs(partitionKeyOf(table), table, target).filter(isNamedForCreation)) {
    const paths = target.pathsOf(column);
    if (!filled.includes(column.name) || paths.some((path) => meansLastChanged(path.join('.')))) continue;
    const sample = isVolatile(column.defaultExpression) ? await request.sample() : undefined;
    if (!sample?.length || paths.some((path) => occurs(path, sample))) names.push(column.name);
  }
  return names;
}
