import pLimit from 'p-limit';
import {
  applyRules,
  type Destination,
  type Endpoint,
  type Finding,
  type Json,
  jsonHash,
  SyncError,
} from '../../../src/plugin/index.js';
import { checkLastLabel } from '../../common/write/shared-tables.js';
import { named } from '../named.js';
import type { SqlClient } from '../client/client.js';
import { deleteHazard, resendHazard, TABLE_RULES } from './checks.js';
import { design } from './create-table.js';
import { expectedFieldsOf } from './expected-fields.js';
import { greatestCursor } from './greatest-cursor.js';
import { type Layout, layoutOf } from './layout.js';
import type { ScriptExecutor } from './script-executor.js';
import { oldRowsOf } from './purge.js';
import { scriptRunner } from './scripts.js';
import { noteText, ownRows, readTable, SOURCE, type Table, type Target, wasCreatedFor } from './target.js';

async function hasNoRows(server: SqlClient, target: Target, source: string | null): Promise<boolean> {
  return (await server.rows(`SELECT 1 ${ownRows(target, source)} LIMIT 1`)).length === 0;
}

/** A table that was inferred from few documents or none grows, until the stream's first rows are in it. */
async function additions(table: Table, target: Target): Promise<string[]> {
  if (!table.note?.inferred || table.note.job !== target.job) return [];
  return (await design(target)).columns
    .filter(({ name, isNullable }) => isNullable && name !== SOURCE && !named(table.columns, name))
    .map(({ definition }) => `ALTER TABLE ${target.sql} ADD COLUMN ${definition}`);
}

/** Columns that do not match are a finding, since preSql may be about to change them. */
function tryLayout(table: Table, target: Target): { layout?: Layout; findings: Finding[] } {
  try {
    return { layout: layoutOf(table, target), findings: [] };
  } catch (error) {
    const { kind, message, fix = '' } = SyncError.from(error);
    if (kind !== 'refused') throw error;
    return { findings: [{ level: 'fatal', rule: 'column-missing', message, fix }] };
  }
}

function mappingOf({ options }: Target): string {
  const { columns, byPosition, source, timezone, formats, emptyAsNull, onLoss } = options;
  return jsonHash([columns, byPosition, source, timezone, formats, emptyAsNull, onLoss]);
}

/** An upsert by a key without the label replaces the rows that had another, so it doubles none. */
async function labelFindings(
  server: SqlClient,
  target: Target,
  { source, match }: Layout,
  endpoint: Endpoint,
): Promise<Finding[]> {
  if (source === null || (match.length > 0 && !match.includes(SOURCE))) return [];
  return checkLastLabel(target.request, endpoint, source, {
    exist: async (label) => !(await hasNoRows(server, target, label)),
    removal: (label) => `DELETE ${ownRows(target, label)}`,
  });
}

/** Notes in another stream's table that it has a second writer, so that the first one never empties it. */
async function recordOtherWriter(server: SqlClient, table: Table, target: Target): Promise<void> {
  const { note } = table;
  if (!note || note.hasOtherWriters || wasCreatedFor(table, target)) return;
  const comment = noteText({ ...note, hasOtherWriters: true });
  await server.rows(target.dialect.commentOnTable(target.sql, comment)).catch((error: unknown) => {
    // A user who may not change the comment may still write rows.
    if (SyncError.from(error).kind === 'transient') throw error;
  });
}

/** This process's DDL, one change at a time: streams that share a table must not race to create it. */
const inTurn = pLimit(1);

export async function inspect(
  server: SqlClient,
  scripts: ScriptExecutor,
  target: Target,
): Promise<Destination> {
  const { request, options } = target;
  const found = await readTable(server, target);
  const planned = found ? undefined : await design(target);
  const table = found ?? planned!;
  const endpointOf = ({ instance }: Table): Endpoint => ({
    address: server.address,
    name: target.title,
    instance,
  });
  const { layout, findings } = tryLayout(table, target);
  const isEmpty = !found || (await hasNoRows(server, target, layout?.source ?? null));
  const isKnown = request.knows(endpointOf(table));
  if (layout) findings.push(...applyRules(TABLE_RULES, { table, target, layout, isEmpty, isKnown }));
  if (found && layout) findings.push(...(await labelFindings(server, target, layout, endpointOf(table))));

  const statementsFor = async (now: Table | undefined): Promise<string[]> =>
    now ? (isEmpty ? additions(now, target) : []) : [(planned ?? (await design(target))).statement];
  const create = (): Promise<Table> =>
    inTurn(async () => {
      const now = await readTable(server, target);
      const statements = await statementsFor(now);
      for (const statement of statements) await server.rows(statement);
      return statements.length > 0 ? (await readTable(server, target))! : now!;
    });

  return {
    endpoint: endpointOf(table),
    exists: found !== undefined,
    empty: isEmpty,
    rowLabel: layout?.source ?? undefined,
    expires: false,
    keepsEveryRow: layout?.match.length === 0,
    resendHazard: layout ? resendHazard(layout) : null,
    // A `mode` in the job is the user's word that rows may be overwritten.
    replacesAnyRow: layout?.mode === 'upsert' && options.mode === undefined && layout.source === null,
    deleteHazard: layout ? deleteHazard(layout, target) : null,
    keepsTombstones: false,
    isOwn: table.note?.job === target.job,
    mapping: mappingOf(target),
    fields: options.columns &&
      layout && [...new Set(layout.feeds.flatMap(({ from }) => [from, from.split('.')[0]!]))],
    ...(found && layout && oldRowsOf(server, found, target, layout)),
    expectedFields: layout && expectedFieldsOf(table, target, layout),
    statements: await statementsFor(found),
    findings,
    scriptRunner: scriptRunner(scripts, target, { schema: table.schema, create }),
    greatestCursor: async (field, atMost) =>
      layout && !isEmpty ? await greatestCursor(server, target, layout, field, atMost) : undefined,
    async prepare() {
      const ready = request.dryRun ? table : await create();
      const readyLayout = layoutOf(ready, target);
      if (!request.dryRun && readyLayout.source === null)
        await inTurn(() => recordOtherWriter(server, ready, target));
      return { layout: readyLayout as unknown as Json, endpoint: endpointOf(ready) };
    },
  };
}
