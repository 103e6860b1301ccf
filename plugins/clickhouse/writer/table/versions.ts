// How a ReplacingMergeTree chooses among the rows of one document.
import { meansLastChanged } from '../../../common/read/last-changed-name.js';
import { engineArguments } from '../../sql/definition.js';
import { VERSION } from '../column-names.js';
import { inputsOf } from './placement.js';
import { type Column, deduplicates, storageOf, type Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';

/** In a document such a name may mean any event. A user who makes it the version means the last change. */
const CHANGE_TIME = /^_?((gmt|date)_?change|change_?(at|on|date|time|ts))$/i;

/** The engine's version column. Without one, the row that was inserted last wins. */
export function versionOf(table: Table): string {
  return (deduplicates(table) ? engineArguments(storageOf(table).definition)[0] : undefined) ?? '';
}

export function holdsCursor(column: Column, target: Target): boolean {
  return target.pathsOf(column).some((path) => path.join('.') === target.request.cursor);
}

/** The columns that each update raises: Tidemark's version, and the cursor. A full copy has none, so the name must tell. */
export function growingColumns(table: Table, target: Target): string[] {
  const isChangeTime = (column: Column): boolean =>
    target.request.isIncremental ? holdsCursor(column, target) : meansLastChanged(column.name);
  return table.columns
    .filter((column) => column.name === VERSION || isChangeTime(column))
    .map(({ name }) => name);
}

/** The columns that an update does not lower: Tidemark's version, and those that hold the cursor or the key. */
export function risingColumns(table: Table, target: Target): string[] {
  return table.columns
    .filter((column) => column.name === VERSION || holdsCursor(column, target) || target.keyFieldOf(column))
    .map(({ name }) => name);
}

/**
 * The column behind the table's version that an update could lower, so that the older row would win.
 * `rising` names the columns that are known never to fall. The time of the insert or of the last change never does.
 */
export function fallingVersionInput(table: Table, rising: readonly string[]): Column | undefined {
  const inputs = inputsOf(versionOf(table), table);
  const isChangeTime = ({ name }: Column): boolean => meansLastChanged(name) || CHANGE_TIME.test(name);
  const isComputed = ({ defaultExpression }: Column): boolean =>
    /\bnow\w*\(/i.test(defaultExpression) || inputsOf(defaultExpression, table).length > 0;
  return inputs.find(
    (column) => !rising.includes(column.name) && !isChangeTime(column) && !isComputed(column),
  );
}
