// Finds out what a job does to its table and to the views on it, and judges the table by that.
import { applyRules, type Destination, type InspectRequest } from '../../../../src/plugin/index.js';
import { creationTimesOf, isNamedForCreation } from './creation-time.js';
import { isVolatile } from '../table/defaults.js';
import { DESIGN_RULES } from './design-rules.js';
import { effectsOn } from '../effects.js';
import { resendHazard } from '../table/collisions.js';
import { identityOf, takesTombstones } from '../table/identity.js';
import { DELETED, EXTRA, SOURCE, VERSION } from '../column-names.js';
import { changingInputs, isSortedBy } from '../table/placement.js';
import { isGranted, selectFindings } from './privileges.js';
import { retiresRows } from '../old-rows/retire.js';
import { scriptsFor } from '../scripts.js';
import type { ClickHouseServer } from '../../client/server.js';
import { identifier, qualified } from '../../sql/quote.js';
import { deduplicates, endpointOf, storageOf, type Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';
import { growingColumns, holdsCursor, risingColumns } from '../table/versions.js';
import { type Inserts, type ViewFault, viewFaults } from './view-faults.js';
import { readViews } from './views.js';

function insertsInto(table: Table, target: Target): Inserts {
  const { key, source, isVersioned } = identityOf(table, target);
  const hasKey = key.length > 0 && key.length >= target.stream.key.length;
  return {
    key: hasKey ? [...key, ...(source === null ? [] : [SOURCE])] : undefined,
    rising: risingColumns(table, target),
    growing: growingColumns(table, target),
    changing: table.columns
      .map(({ name }) => name)
      .filter((name) => name !== DELETED)
      .filter((name) => name === EXTRA || changingInputs(identifier(name), table, target).length > 0),
    creationTimes: table.columns
      .filter((column) => isNamedForCreation(column) && !isVolatile(column.defaultExpression))
      .map(({ name }) => name),
    conditionOn: undefined,
    version: isVersioned ? VERSION : undefined,
    // A view does not see a DELETE.
    deleted: takesTombstones(table) ? DELETED : undefined,
  };
}

function isSortedByCursor(table: Table, target: Target): boolean {
  return table.columns.some((column) => holdsCursor(column, target) && isSortedBy(table, column.name));
}

/** `isEmpty` is whether the table holds none of the stream's rows. */
export async function judgeDesign(
  server: ClickHouseServer,
  table: Table,
  target: Target,
  request: InspectRequest,
  isEmpty: boolean,
): Promise<
  Pick<Destination, 'findings' | 'resendHazard' | 'empty' | 'keepsEveryRow' | 'mayHoldHistory'> & {
    retires: boolean;
  }
> {
  const { isIncremental, seesOnlyInserts, carriesDeletes = false, preSql = [] } = request;
  const { key } = target.stream;
  const sendsUpdates = isIncremental && key.length > 0 && !seesOnlyInserts;
  const erases = (statements: string[], each: Table): boolean =>
    statements.some((statement) =>
      [each, storageOf(each)].some((name) =>
        effectsOn(name, statement, server.database).some(
          (effect) => effect === 'empties' || effect === 'deletes',
        ),
      ),
    );
  const isErasedFirst = (each: Table): boolean => erases(preSql, each);
  const { postSql } = scriptsFor(server, target.options, target.stream.name);
  // A full copy is judged by the rows that its next run will meet, or a job would pass once and then be refused.
  const meetsOldRows = (hasNoRows: boolean, ...names: Table[]): boolean =>
    !isIncremental &&
    !names.some(isErasedFirst) &&
    !(hasNoRows && names.some((each) => erases(postSql, each)));
  const replacesRows = sendsUpdates || meetsOldRows(isEmpty, table);

  const creationTimes =
    replacesRows && deduplicates(table) && !retiresRows(table, target)
      ? await creationTimesOf(table, target, request)
      : [];

  const mayHoldHistory = retiresRows(table, target) && isSortedByCursor(table, target);
  const keepsHistory = mayHoldHistory && request.accept.includes('table-duplicates');
  const canRetire = retiresRows(table, target) && !keepsHistory;
  const lacksSelect = await selectFindings(server, table, {
    retires: canRetire && replacesRows,
    hasUnknownRows: !isEmpty && !request.knows(endpointOf(server, table)),
  });
  const retires = canRetire && (await isGranted(server, `SELECT ON ${qualified(table)}`));
  const tombstones = carriesDeletes ? 'deletes' : replacesRows && retires ? 'moves' : 'none';
  const views = await readViews(server, table);
  const faults = views.length > 0 ? viewFaults(views, insertsInto(table, target), tombstones) : [];
  const keepsNoRows = storageOf(table).engine === 'Null';
  const holdsOldRows = ({ view, countsTwice }: ViewFault): boolean =>
    countsTwice &&
    view.target !== undefined &&
    !storageOf(view.target).hasNoRows &&
    !isErasedFirst(view.target) &&
    !isErasedFirst({ ...view.target, ...view });
  const leavesOldRows = ({ view: { target: behind, ...view }, leavesOldRow }: ViewFault): boolean =>
    leavesOldRow === true &&
    behind !== undefined &&
    meetsOldRows(storageOf(behind).hasNoRows, behind, { ...behind, ...view });
  // The engine refuses to repeat a full copy into a table that has rows. It cannot know of rows that only a view has.
  const repeatsUnnoticed = !isIncremental && isErasedFirst(table);
  // A table that is meant to keep every state of a document passes each one on to its views.
  const isAppendOnly = !deduplicates(table) && !keepsNoRows && request.accept.includes('table-duplicates');
  const harmedViews = faults.filter(
    (fault) =>
      !isAppendOnly &&
      (sendsUpdates ||
        tombstones !== 'none' ||
        leavesOldRows(fault) ||
        (repeatsUnnoticed && holdsOldRows(fault))),
  );

  return {
    findings: [
      ...applyRules(DESIGN_RULES, {
        table,
        target,
        sendsUpdates,
        replacesRows,
        isFullCopy: !isIncremental,
        creationTimes,
        carriesDeletes,
        harmedViews,
      }),
      ...lacksSelect,
    ],
    retires,
    mayHoldHistory,
    keepsEveryRow: /^(Replicated|Shared)?MergeTree$/.test(storageOf(table).engine),
    resendHazard: resendHazard(table, faults),
    // What was sent to a Null table is in the targets of its views.
    empty: isEmpty && !(keepsNoRows && faults.some(holdsOldRows)),
  };
}
