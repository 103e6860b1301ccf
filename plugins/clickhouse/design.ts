// Finds out what a job does to its table and to the views on it, and judges the table by that.
import { applyRules } from '../../src/plugin/errors.js';
import type { Destination, InspectRequest } from '../../src/plugin/index.js';
import { DESIGN_RULES } from './design-checks.js';
import { effectsOn } from './effects.js';
import { endpointOf } from './endpoint.js';
import { resendHazard } from './hazards.js';
import { identityOf, takesTombstones } from './identity.js';
import { DELETED, SOURCE, VERSION } from './layout.js';
import { isSortedBy } from './placement.js';
import { isGranted, selectFindings } from './privileges.js';
import { retiresRows } from './retire.js';
import type { Server } from './server.js';
import { qualified } from './sql.js';
import { deduplicates, storageOf, type Table } from './table.js';
import type { Target } from './target.js';
import { holdsCursor, risingColumns } from './versions.js';
import { type Inserts, type ViewFault, viewFaults } from './view-faults.js';
import { readViews } from './views.js';

function insertsInto(table: Table, target: Target): Inserts {
  const { key, source, isVersioned } = identityOf(table, target);
  const hasKey = key.length > 0 && key.length >= target.stream.key.length;
  return {
    key: hasKey ? [...key, ...(source === null ? [] : [SOURCE])] : undefined,
    rising: risingColumns(table, target),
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
  server: Server,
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
  const isErasedFirst = (each: Table): boolean =>
    preSql.some((statement) =>
      [each, storageOf(each)].some((name) =>
        effectsOn(name, statement, server.database).some(
          (effect) => effect === 'empties' || effect === 'deletes',
        ),
      ),
    );
  const replacesRows = sendsUpdates || (!isIncremental && !isEmpty && !isErasedFirst(table));

  const mayHoldHistory = retiresRows(table, target) && isSortedByCursor(table, target);
  const keepsHistory = mayHoldHistory && request.accept.includes('table-duplicates');
  const canRetire = retiresRows(table, target) && !keepsHistory;
  const lacksSelect = await selectFindings(server, table, {
    retires: canRetire && replacesRows,
    hasUnknownRows: !isEmpty && !request.knows(endpointOf(server, table)),
  });
  const retires = canRetire && (await isGranted(server, `SELECT ON ${qualified(table)}`));
  const tombstones = carriesDeletes ? 'deletes' : replacesRows && retires ? 'moves' : 'none';
  const faults = viewFaults(await readViews(server, table), insertsInto(table, target), tombstones);
  const keepsNoRows = storageOf(table).engine === 'Null';
  const holdsOldRows = ({ view, countsTwice }: ViewFault): boolean =>
    countsTwice &&
    view.target !== undefined &&
    !storageOf(view.target).hasNoRows &&
    !isErasedFirst(view.target) &&
    !isErasedFirst({ ...view.target, ...view });
  // The engine refuses to repeat a full copy into a table that has rows. It cannot know of rows that only a view has.
  const repeatsUnnoticed = !isIncremental && isErasedFirst(table);
  // A table that is meant to keep every state of a document passes each one on to its views.
  const isAppendOnly = !deduplicates(table) && !keepsNoRows && request.accept.includes('table-duplicates');
  const harmedViews = faults.filter(
    (fault) =>
      !isAppendOnly && (sendsUpdates || tombstones !== 'none' || (repeatsUnnoticed && holdsOldRows(fault))),
  );

  return {
    findings: [
      ...applyRules(DESIGN_RULES, { table, target, sendsUpdates, replacesRows, carriesDeletes, harmedViews }),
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
