import {
  applyRules,
  Batch,
  type Destination,
  type Finding,
  type InspectRequest,
  type Json,
} from '../../../src/plugin/index.js';
import { altered, preparations, type SchemaChangeRequest } from './schema/alter.js';
import { TABLE_RULES } from './checks/table-rules.js';
import { designTable, needsSample } from './schema/create.js';
import { judgeDesign } from './checks/design.js';
import { RowEncoder } from './encode/row-encoder.js';
import { expectedFieldsOf } from './checks/expected-fields.js';
import { unrecordedWriter } from './ownership/foreign-rows.js';
import { formerLabel } from './ownership/former-label.js';
import { hidingColumn, savedHidingNote } from './ownership/hiding.js';
import { deleteHazard, takesTombstones } from './table/identity.js';
import { fieldColumnsOf, formerMappingId, mappingId } from './schema/build-layout.js';
import type { Options } from './options.js';
import { privilegeFindings } from './checks/privileges.js';
import { hasDoubledKeys, otherSourceFindings, retireOldRows } from './old-rows/retire.js';
import { ABSENT_FIELDS, SAMPLE_RULES } from './checks/sample.js';
import { oldRowsOf } from './old-rows/purge.js';
import { SchemaManager } from './schema-manager.js';
import { createScriptRunner } from './scripts.js';
import type { ClickHouseServer } from '../client/server.js';
import { fetchGreatestCursor, fetchGreatestVersion, isEmpty } from './queries.js';
import { endpointOf, readTable, storageOf } from '../sql/catalog.js';
import { tableOptionFindings } from './checks/table-options.js';
import { tableFor, Target } from './target.js';

/** A run makes these only before its first rows, when the advice can still be taken at no cost. */
async function advice(keeper: SchemaManager, request: InspectRequest): Promise<Finding[]> {
  // A schema has told all that a run would learn from a sample.
  if (!request.thorough && request.stream.schema) return [];
  const [layout, sample] = await Promise.all([keeper.layout(), request.sample()]);
  if (!request.thorough) return applyRules([ABSENT_FIELDS], { layout, sample });
  return applyRules(SAMPLE_RULES, { layout, sample, encoded: new RowEncoder(layout).encode(sample) });
}

export async function inspect(
  server: ClickHouseServer,
  options: Options,
  job: string,
  request: InspectRequest,
): Promise<Destination> {
  const name = tableFor(options.table, server.database, request.stream.name);
  const found = await readTable(server, name);
  const target = new Target(options, job, name, request, found);
  const view = target.view && (await readTable(server, target.view));
  const table = found
    ? altered(found, await preparations(found, target, () => request.sample()))
    : designTable(target, needsSample(target) ? await request.sample() : Batch.from([]));
  const keeper = new SchemaManager(server, target, request, table);

  const facts = { table, target, view };
  const findings = [...applyRules(TABLE_RULES, facts), ...keeper.ownerFindings()];
  const isUsable = findings.every(({ level }) => level !== 'fatal');
  const empty = !found || (await isEmpty(server, found, target));
  const design = await judgeDesign(server, table, target, request, empty);
  findings.push(...design.findings);
  if (found) findings.push(...(await tableOptionFindings(server, found, target)));
  const rowLabel = target.rowLabel(table);
  if (found && isUsable) {
    findings.push(...(await formerLabel(server, { found, prepared: table }, target, request, empty)));
    if (!empty && !request.knows(endpointOf(server, found), rowLabel))
      findings.push(...(await unrecordedWriter(server, found, target, request)));
  }
  if (request.thorough || empty) {
    findings.push(
      ...(await privilegeFindings(server, table, target, found !== undefined)),
      ...(isUsable ? await advice(keeper, request) : []),
    );
  }
  const statements = [...(await keeper.statements(found)), ...keeper.viewStatements(view)];
  const storage = storageOf(table);
  const paths = fieldColumnsOf(table, target).flatMap((column) => target.pathsOf(column));

  return {
    endpoint: endpointOf(server, table),
    exists: found !== undefined,
    empty: design.empty,
    rowLabel,
    expires: /\sTTL\s/.test(storage.definition) || ['Null', 'Memory'].includes(storage.engine),
    resendHazard: design.resendHazard,
    keepsEveryRow: design.keepsEveryRow,
    mayHoldHistory: design.mayHoldHistory,
    deleteHazard: deleteHazard(table, target),
    keepsTombstones: takesTombstones(table),
    isOwn: table.metadata?.job === target.job,
    mapping: mappingId(table, target),
    formerMapping: formerMappingId(table, target),
    fields: target.isListed ? [...new Set(paths.map((path) => path[0]!))] : undefined,
    ...oldRowsOf(server, found, target),
    hidingNote: hidingColumn(table) && {
      get saved() {
        return savedHidingNote(keeper.table, target);
      },
      save: (note) => keeper.noteHiding(note),
    },
    expectedFields: expectedFieldsOf(table, target),
    statements,
    findings: [...findings, ...(design.retires ? otherSourceFindings(table, target) : [])],
    scriptRunner: createScriptRunner(server, target, table, request.preSql ?? []),
    async prepare() {
      const layout = await keeper.prepare(statements.length > 0);
      return { layout: layout as unknown as Json, endpoint: endpointOf(server, keeper.table) };
    },
    revise: async (change) =>
      (await keeper.revise(change as unknown as SchemaChangeRequest)) as unknown as Json,
    retireOldRows: design.retires ? (since) => retireOldRows(server, keeper.table, target, since) : undefined,
    hasDoubledKeys: found && design.retires ? () => hasDoubledKeys(server, found, target) : undefined,
    greatestVersion: () => fetchGreatestVersion(server, keeper.table, target),
    greatestCursor: async (field, atMost) =>
      found && fetchGreatestCursor(server, found, target, field, atMost),
    readBack: async (wanted) =>
      (await import('./verify/read-back.js')).openReadBack(server, target, request, wanted),
  };
}
