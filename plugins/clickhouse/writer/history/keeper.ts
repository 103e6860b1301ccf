// The coordinator's side of a history: it prepares the storage table and the view, and aligns the states with the table.
import { z } from 'zod';
import { type Finding, jsonHash } from '../../../../src/plugin/index.js';
import { formatComment, parseComment } from '../../../common/write/created-tables.js';
import { type Column, columnNamed, namesOf, readTable, type Table } from '../../sql/catalog.js';
import { identifier, literal } from '../../sql/quote.js';
import { baseType } from '../../sql/types.js';
import type { HistoryLayout, Layout } from '../layout.js';
import { buildLayout, mappingId } from '../schema/build-layout.js';
import { alterTable } from '../schema/ddl.js';
import { createScriptRunner } from '../scripts.js';
import { inputsOf, isRepeatable } from '../table/defaults.js';
import type { Target } from '../target.js';
import { Alignment, showsChangeTimes } from './align.js';
import { checkHistory, checkHistoryGrants } from './checks.js';
import { nullableType, valueColumns } from './columns.js';
import { formerColumns } from './definition.js';
import { VALID_FROM } from './location.js';
import { type FoundHistory, planSteps, readHistory, updateSchema } from './schema.js';
import type { LayoutWithHistory } from './statement.js';

const MARK_PREFIX = 'tidemark-aligned ';

/** What a stream's last states have been aligned with. The comment of `_valid_from` holds one for each stream. */
const markSchema = z.object({
  /** The UUID of the table. */
  table: z.string().nullable(),
  /** A hash of the names of the columns that only the history has. A retyped column leaves its old values under such a name. */
  former: z.string(),
  /** Set until the states of the documents without a row have been ended. */
  isUnfinished: z.boolean().optional(),
});

type Mark = z.output<typeof markSchema>;

const asUInt64 = (hash: string): string => BigInt(`0x${hash}`).toString();

function parseMarks(history: Table): Record<string, Mark> {
  const comment = columnNamed(history, VALID_FROM)?.comment ?? '';
  return parseComment(comment, z.record(z.string(), markSchema), MARK_PREFIX) ?? {};
}

function markFor(history: Table, table: Table): Mark {
  return { table: table.uuid, former: jsonHash(namesOf(formerColumns(history, table))) };
}

function describeDefaults(table: Table): HistoryLayout['defaults'] {
  const withDefault = valueColumns(table).filter(({ defaultExpression }) => defaultExpression !== '');
  return inputsOf(namesOf(withDefault).map(identifier).join(', '), table).map((column) => {
    const type = literal(column.type);
    const sql = `CAST(${column.defaultExpression || `defaultValueOfTypeName(${type})`}, ${type})`;
    return { name: column.name, sql, isRepeatable: isRepeatable(column, table) };
  });
}

function describeHistory(history: Table, table: Table, target: Target): HistoryLayout {
  const mapping = mappingId(table, target);
  return {
    table: { database: history.database, name: history.name },
    uuid: history.uuid,
    columns: valueColumns(history).map(({ name, type }) => {
      const inTable = columnNamed(table, name)?.type ?? type;
      return {
        name,
        type,
        ...(inTable !== type && nullableType(inTable) === type && { addsNullable: true }),
      };
    }),
    defaults: describeDefaults(table),
    steps: asUInt64(target.request.history?.stepsFor(target.endpointOf(table)) ?? '0'),
    mapping: {
      alone: asUInt64(mapping),
      withColumns: asUInt64(
        jsonHash([mapping, target.fieldColumns(table).map(({ name, type }) => [name, type])]),
      ),
    },
  };
}

const outlineOf = (history: Table): string =>
  jsonHash(valueColumns(history).map(({ name, type, metadata }) => [name, type, metadata?.shape]));

/** The inferred columns that hold the same field in the same type in the new table, and in the history before and after. */
function findUnchangedColumns(before: Table, history: Table, table: Table, target: Target): string[] {
  const outline = (column: Column | undefined): string | undefined =>
    column?.metadata && jsonHash([baseType(column.type), column.metadata.from ?? [column.name]]);
  const isUnchanged = (column: Column): boolean =>
    outline(column) !== undefined &&
    !target.declarationOf(column) &&
    [before, history].every((each) => outline(columnNamed(each, column.name)) === outline(column));
  return namesOf(target.fieldColumns(table).filter(isUnchanged));
}

export class HistoryKeeper {
  /** The history as it was last read, and the layout that goes with it. */
  private current: { history: Table; layout: LayoutWithHistory } | undefined;

  constructor(
    private readonly target: Target,
    /** What the inspection has found. */
    private readonly inspected: FoundHistory,
  ) {}

  /** Makes the history ready for the rows of `table`. In a dry run it changes nothing, and sinks get no history. */
  async update(table: Table, tableLayout: Layout): Promise<HistoryLayout | undefined> {
    const { target, inspected, current } = this;
    if (target.request.dryRun) return undefined;
    // An idle run asks the server nothing here.
    const isReady = !current && planSteps(inspected, table, target).length === 0;
    const history = isReady ? inspected.storage! : await updateSchema(table, target);
    const layout = { ...tableLayout, history: describeHistory(history, table, target) };
    this.current = { history: await this.align(table, history, layout), layout };
    return layout.history;
  }

  /** See `Destination.alignHistory`. It leaves a job's first history to its next run. */
  async follow(table: Table): Promise<void> {
    if (this.inspected.storage) await this.update(table, await buildLayout(table, this.target));
  }

  /** See `Destination.finishHistory`. */
  async finish(table: Table): Promise<void> {
    const { target, current } = this;
    if (!current) return;
    const saved = parseMarks(current.history)[this.label(table)];
    const isPostponed = saved?.table !== table.uuid;
    const { destructiveStatement } = createScriptRunner(target, table, target.request.preSql ?? []);
    if (!isPostponed && !saved.isUnfinished && !destructiveStatement) return;
    const alignment = new Alignment(table, target, current.layout);
    // The load has brought every change by now, so any other difference comes from the new table.
    if (isPostponed) await alignment.recordRows({ isRemapped: true });
    await alignment.endMissing();
    current.history = await this.saveMark(table, current.history, markFor(current.history, table));
  }

  /** Records the table's rows if some may have been written without the history. Returns the history as it then is. */
  private async align(table: Table, history: Table, layout: LayoutWithHistory): Promise<Table> {
    const { target, current, inspected } = this;
    const { history: facts } = target.request;
    const endpoint = target.endpointOf(table);
    const saved = parseMarks(history)[this.label(table)];
    const wanted = markFor(history, table);
    const fits = saved?.table === wanted.table && saved.former === wanted.former;
    const mayLackRows = !current && (!facts?.hadHistory(endpoint) || (history.hasNoRows && !table.hasNoRows));
    if (fits && !mayLackRows) return history;

    // The rows of a new table may be newer than the last states, and differ from them in any case. If they do not show
    // the cursor's time, only the load can tell the two apart, so `finish` aligns them after it.
    const isReplaced = saved !== undefined && saved.table !== wanted.table;
    if (isReplaced && !showsChangeTimes(table, target)) return history;

    const hasKnownMapping = isReplaced || facts?.hadMapping(endpoint, mappingId(table, target));
    const ofRows = hasKnownMapping ? layout : { ...layout, history: { ...layout.history, steps: '0' } };
    const before = current?.history ?? inspected.storage;
    await new Alignment(table, target, ofRows).recordRows({
      skips: fits ? 'sameVersion' : undefined,
      isRemapped: !fits && before !== undefined && outlineOf(before) !== outlineOf(history),
      unchangedColumns: isReplaced && before ? findUnchangedColumns(before, history, table, target) : [],
    });
    return this.saveMark(table, history, { ...wanted, isUnfinished: !history.hasNoRows || undefined });
  }

  /** The label of the stream that created the table stays empty when a second stream joins. */
  private label(table: Table): string {
    return this.target.rowLabel(table);
  }

  /** If two jobs save at once, one mark is lost. That job then aligns once more, which changes nothing. */
  private async saveMark(table: Table, known: Table, mark: Mark): Promise<Table> {
    const { target } = this;
    const history = (await readTable(target.server, known)) ?? known;
    const comment = formatComment({ ...parseMarks(history), [this.label(table)]: mark }, MARK_PREFIX);
    if (comment === columnNamed(history, VALID_FROM)!.comment) return history;
    const column = { ...columnNamed(history, VALID_FROM)!, comment };
    await target.server.sendLong(alterTable(history, [{ action: 'setComment', column }], target));
    return { ...history, columns: history.columns.map((each) => (each.name === VALID_FROM ? column : each)) };
  }
}

/** Changes nothing. `table` is the table as it will be once prepared. */
export async function inspectHistory(
  table: Table,
  target: Target,
): Promise<{ keeper: HistoryKeeper; findings: Finding[]; statements: string[] }> {
  const found = await readHistory(target);
  const findings = checkHistory(found, table, target);
  const statements =
    findings.length > 0 ? [] : planSteps(found, table, target).map(({ statement }) => statement);
  if (target.request.thorough || statements.length > 0)
    findings.push(...(await checkHistoryGrants(table, target)));
  return { keeper: new HistoryKeeper(target, found), findings, statements };
}
