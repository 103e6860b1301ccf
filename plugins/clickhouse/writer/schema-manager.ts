import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import {
  applyRules,
  type Finding,
  formatList,
  type InspectRequest,
  type Json,
  type Rule,
  SyncError,
} from '../../../src/plugin/index.js';
import {
  type Alteration,
  altered,
  evolutions,
  preparations,
  schemaChanges,
  type SchemaChangeRequest,
} from './schema/alter.js';
import { alterTable, createDatabase, createTable, createView, viewColumns } from './schema/ddl.js';
import { isForbidden, serverWords } from '../client/errors.js';
import { withHidingNote } from './ownership/hiding.js';
import type { Layout } from './layout.js';
import { EXTRA } from './column-names.js';
import { fieldColumnsOf, layoutOf } from './schema/build-layout.js';
import { claim, namesake } from './ownership/owner-conflict.js';
import { isGranted } from './checks/privileges.js';
import type { ClickHouseServer } from '../client/server.js';
import { querySizeSettings } from '../client/settings.js';
import { qualified, displayName } from '../sql/quote.js';
import { fetchConstantDefaults } from './queries.js';
import { columnNamed, endpointOf, hasDatabase, readTable, type Table } from '../sql/catalog.js';
import type { Target } from './target.js';
import { recordWriter, secondWriter } from './ownership/owners.js';

/** Streams may share a table. Two changes planned from one reading of it could undo each other. */
const oneAtATime = pLimit(1);

const OWNER_RULES: Rule<{ table: Table; target: Target }>[] = [
  { rule: 'table-namesake', level: 'fatal', test: ({ table, target }) => namesake(table, target) },
  { rule: 'table-shared-keys', level: 'fatal', test: ({ table, target }) => secondWriter(table, target) },
];

/** What the table must record of this stream, so that another job does not take its rows. */
function recordOf(table: Table, target: Target): Alteration | undefined {
  return claim(table, target) ?? recordWriter(table, target);
}

/** Runs all of a stream's DDL, and keeps its layout true to the table. In a dry run it only imagines the changes. */
export class SchemaManager {
  private alterRefused: string | undefined;

  constructor(
    private readonly server: ClickHouseServer,
    private readonly target: Target,
    private readonly request: InspectRequest,
    /** As it will be once prepared, and from then on as last read. */
    public table: Table,
  ) {}

  /** The statements that would create the table, or bring `found` up to the job. */
  async statements(found: Table | undefined): Promise<string[]> {
    const { table, target, request } = this;
    const { cluster } = target.options;
    if (found) {
      const alterations = await preparations(found, target, () => request.sample());
      return alterations.length > 0 ? [alterTable(found, alterations, cluster)] : [];
    }
    return [
      ...(!cluster && (await hasDatabase(this.server, table)) ? [] : [createDatabase(table, cluster)]),
      createTable(table, cluster),
    ];
  }

  /** The statement that the view needs, if it does not show the table as it is. */
  viewStatements(view: Table | undefined): string[] {
    const { table, target } = this;
    const outline = ({ name, type }: { name: string; type: string }): string[] => [name, type];
    const isCurrent = view && isDeepStrictEqual(view.columns.map(outline), viewColumns(table).map(outline));
    return !target.view || isCurrent ? [] : [createView(target.view, table, target.options.cluster)];
  }

  /** Fatal if the stream's rows could be another job's, and its state does not show otherwise. */
  ownerFindings(): Finding[] {
    const { server, table, target, request } = this;
    if (request.knows(endpointOf(server, table), target.rowLabel(table))) return [];
    return applyRules(OWNER_RULES, { table, target });
  }

  /** `needed` is whether the inspection found anything to run. Another stream may have run it since. */
  prepare(needed: boolean): Promise<Layout> {
    return oneAtATime(async () => {
      if (needed && !this.request.dryRun) {
        if (!(await readTable(this.server, this.table))) await this.run(await this.statements(undefined));
        await this.run(await this.statements(await this.read()));
        await this.refresh();
      }
      if (!this.request.dryRun && recordOf(this.table, this.target)) await this.claimLabel();
      this.refuseOtherOwner();
      return this.layout();
    });
  }

  /** Reads the table again, since it may have been altered under the run, and makes room for what is wanted. */
  revise(wants: SchemaChangeRequest): Promise<Layout> {
    return oneAtATime(async () => {
      const { target, request } = this;
      if (!request.dryRun) this.table = await this.read();
      const changes = this.alterRefused ? 'keep' : schemaChanges(this.table, target);
      const alterations = changes === 'keep' ? [] : evolutions(this.table, target, wants);
      if (alterations.length === 0) return this.layout();
      const visible = alterations.filter(({ action }) => action !== 'renote');
      if (changes === 'fail' && visible.length > 0) throw this.forbiddenChange(visible);
      if (request.dryRun) this.table = altered(this.table, alterations);
      else await this.evolve(alterations);
      return this.layout();
    });
  }

  /** A user who may not ALTER goes on without the note. Only the state then records what is hidden. */
  noteHiding(note: Json): Promise<void> {
    return oneAtATime(async () => {
      if (!(await this.mayComment())) return;
      this.table = await this.read();
      await this.comment(withHidingNote(this.table, this.target, note));
    });
  }

  async layout(): Promise<Layout> {
    const { server, table, target, alterRefused } = this;
    const constants = await fetchConstantDefaults(server, fieldColumnsOf(table, target));
    return layoutOf(table, target, { ...(await server.facts()), constants, alterRefused });
  }

  /** Another job may have come first since the inspection. */
  private refuseOtherOwner(): void {
    const finding = this.ownerFindings().find(({ rule }) => !this.request.accept.includes(rule));
    if (finding) throw SyncError.refused(finding.message, finding.fix);
  }

  /** A user who may not ALTER goes on without the record. `unrecordedWriter` then guards the rows. */
  private async claimLabel(): Promise<void> {
    if (!(await this.mayComment())) return;
    this.table = await this.read();
    this.refuseOtherOwner();
    await this.comment(recordOf(this.table, this.target));
  }

  private mayComment(): Promise<boolean> {
    return isGranted(this.server, `ALTER COMMENT COLUMN ON ${qualified(this.table)}`);
  }

  private async comment(alteration: Alteration | undefined): Promise<void> {
    try {
      if (alteration) await this.run([alterTable(this.table, [alteration], this.target.options.cluster)]);
    } catch (error) {
      if (SyncError.from(error).kind === 'transient') throw error;
    }
    this.table = await this.read();
  }

  private async evolve(alterations: Alteration[]): Promise<void> {
    const { table, target } = this;
    try {
      await this.run([alterTable(table, alterations, target.options.cluster)]);
    } catch (error) {
      if (SyncError.from(error).kind === 'transient' || !columnNamed(table, EXTRA)) throw error;
      const why = isForbidden(error) ? 'ALTER is not permitted' : `ALTER failed: ${serverWords(error)}`;
      this.alterRefused = `New fields and wider values go to ${EXTRA} in ${displayName(table)}, because ${why}.`;
    }
    await this.refresh();
  }

  private forbiddenChange(alterations: Alteration[]): SyncError {
    const needs = alterations.map(
      ({ action, column }) =>
        `${action === 'add' ? 'a new' : 'a wider'} column ${column.name} ${column.type}`,
    );
    return new SyncError(
      'permanent',
      `The documents need ${formatList(needs)} in ${displayName(this.table)}, and \`schemaChanges\` is fail.`,
      {
        fix: 'Alter the table, or set `schemaChanges` to add or keep.',
      },
    );
  }

  private async refresh(): Promise<void> {
    this.table = await this.read();
    if (this.target.view) await this.run(this.viewStatements(await readTable(this.server, this.target.view)));
  }

  private async read(): Promise<Table> {
    const table = await readTable(this.server, this.table);
    if (table) return table;
    throw new SyncError('permanent', `The table ${displayName(this.table)} is gone.`, {
      fix: 'Run again to see the ways on.',
    });
  }

  private async run(statements: string[]): Promise<void> {
    for (const statement of statements)
      await this.server.send(statement, { settings: querySizeSettings(statement) });
  }
}
