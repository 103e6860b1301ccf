// The steps of one table's rebuild. The tables' comments say how far it has come, so that any host can go on with it.
import {
  type KeptTable,
  type OldTableSurvey,
  type Rebuild,
  type RebuildRequest,
  SyncError,
} from '../../../../src/plugin/index.js';
import { SOURCE } from '../../../common/write/shared-tables.js';
import { dropBuild, findBuilds } from '../../sql/builds.js';
import { columnNamed, hasColumn, type Table } from '../../sql/catalog.js';
import { DELETED, VERSION } from '../../sql/column-names.js';
import type { TableMetadata } from '../../sql/comments.js';
import { displayName, identifier, literal, qualified } from '../../sql/quote.js';
import { locate } from '../../sql/storage.js';
import { OPTIONS_DIFFER } from '../checks/table-options.js';
import type { Target } from '../target.js';
import { updateViews } from '../view/update.js';
import { carryOver, checkKeys } from './carry/carry-over.js';
import { RowsAhead } from './carry/rows-ahead.js';
import { missingColumns } from './columns.js';
import { createStatement, formatColumn, readDefinition } from './definition.js';
import type { DefinedTable } from './design.js';
import { closeTable, dropExpired, reopenTable, updateMetadata } from './kept-tables.js';
import { readPair, type TablePair } from './pair.js';
import { clearSwapNames, swapTables } from './swap.js';

/** The table that a new rebuild creates, or that an undo opens again, and the keys of its comment. */
export interface Start {
  next: DefinedTable;
  metadata: Pick<TableMetadata, 'build' | 'replaces'>;
}

interface RebuildPlan extends Pick<Rebuild, 'stage' | 'definitions' | 'findings' | 'space'> {
  /** Absent if the new table is there already. */
  start?: Start;
  /** Set if something depends on the name of the table behind the view. */
  keepsStorageName?: boolean;
}

export class TableRebuild implements Rebuild {
  readonly stage: Rebuild['stage'];
  readonly definitions: Rebuild['definitions'];
  readonly findings: Rebuild['findings'];
  readonly space: Rebuild['space'];
  readonly solvedRules = [
    OPTIONS_DIFFER,
    'table-other-key',
    'table-duplicates',
    'table-key-changes',
    'table-version',
    'column-differs',
    'column-missing',
  ];

  constructor(
    private readonly target: Target,
    private readonly request: RebuildRequest,
    private readonly plan: RebuildPlan,
  ) {
    this.stage = plan.stage;
    this.definitions = plan.definitions;
    this.findings = plan.findings;
    this.space = plan.space;
  }

  async begin(): Promise<string> {
    const { target, plan } = this;
    await clearSwapNames(target);
    if (plan.start) await this.start(plan.start);
    return (await readPair(target)).next.uuid!;
  }

  async surveyOldTable(): Promise<OldTableSurvey> {
    const { old } = await readPair(this.target);
    return old ? this.survey(old) : { greatestVersion: 0n, checksum: '' };
  }

  async compareRows(upTo: bigint): Promise<boolean> {
    await this.addMissingColumns(await readPair(this.target));
    const ahead = await this.findRowsAhead(upTo);
    if (!ahead) return false;
    await checkKeys(ahead);
    return ahead.exist();
  }

  async carryOver(upTo?: bigint): Promise<number> {
    const ahead = await this.findRowsAhead(upTo);
    return ahead ? carryOver(ahead) : 0;
  }

  async swap(): Promise<void> {
    const { target } = this;
    await clearSwapNames(target);
    const { live, old, next, isSwapped } = await readPair(target);
    if (!isSwapped) {
      await this.copyNotes(old!, next);
      const builtThrough = String((await this.survey(next)).greatestVersion);
      await updateMetadata(target.server, next, { builtThrough });
      await swapTables(live, { old: old!, next, keepsStorageName: this.plan.keepsStorageName ?? false });
      await clearSwapNames(target);
    }
    await this.completeSwap();
  }

  async finish(): Promise<KeptTable | undefined> {
    const { server, name } = this.target;
    const live = (await locate(server, name)).table!;
    const dropsAt = await dropExpired(this.target, live);
    await updateMetadata(server, live, { build: undefined, dropsAt });
    const old = (await findBuilds(server, name, live)).kept.find(
      ({ uuid }) => uuid === live.metadata?.replaces?.[0],
    );
    return old && { name: displayName(old), until: old.metadata!.build!.until! };
  }

  async discard(): Promise<void> {
    const { server, name } = this.target;
    await clearSwapNames(this.target);
    const { table: live } = await locate(server, name);
    const { next, kept } = await findBuilds(server, name, live);
    // A `next` table among the others was built to replace a table that is gone.
    for (const table of [...kept, ...(next ? [next] : [])]) {
      const build = table.metadata?.build;
      if (build?.role !== 'next') continue;
      if (build.isUndo) await closeTable(server, table, { of: build.of, role: 'kept', until: build.until });
      else await dropBuild(server, table);
    }
  }

  private async start({ next, metadata }: Start): Promise<void> {
    const { server, name } = this.target;
    const { table: live } = await locate(server, name);
    // An earlier rebuild, of the job as it was then, may have ended right after its swap.
    if (live?.metadata?.build) {
      await this.completeSwap();
      await this.finish();
    }
    await this.discard();
    if (!this.request.isUndo) {
      await server.sendLong(createStatement(next.table, next.definition));
      return;
    }
    const { kept } = await findBuilds(server, name, live);
    await reopenTable(server, kept.find(({ uuid }) => uuid === next.table.uuid) ?? next.table, metadata);
  }

  private async survey(table: Table): Promise<OldTableSurvey> {
    const [row] = await this.target.server.rows<{ greatest: string; checksum: string }>(
      `SELECT toString(max(${VERSION})) AS greatest, toString((count(), sum(intHash64(${VERSION})))) AS checksum FROM ${qualified(table)}`,
    );
    return { greatestVersion: BigInt(row!.greatest), checksum: row!.checksum };
  }

  private async findRowsAhead(upTo: bigint | undefined): Promise<RowsAhead | undefined> {
    const { old, next } = await readPair(this.target);
    return old && new RowsAhead(old, next, this.target.at(next, next), upTo);
  }

  /** The load has met every document by now, so these columns are those that only rows without a document need. */
  private async addMissingColumns({ old, next }: TablePair): Promise<void> {
    const { server } = this.target;
    const missing = old ? missingColumns(old, next.columns, this.target.at(next, next)) : [];
    if (!old || missing.length === 0) return;
    const { columns } = await readDefinition(server, old);
    const commands = missing.map(
      ({ name }) => `ADD COLUMN IF NOT EXISTS ${formatColumn(columns.get(name)!)}`,
    );
    await server.sendLong(`ALTER TABLE ${qualified(next)} ${commands.join(', ')}`);
  }

  /** Runs may have changed these comments since the new table was created. They record the streams and their choices. */
  private async copyNotes(old: Table, next: Table): Promise<void> {
    const commands = [VERSION, DELETED, SOURCE].flatMap((name) => {
      const [from, to] = [old, next].map((table) => columnNamed(table, name)?.comment);
      return from === undefined || to === undefined || from === to
        ? []
        : `COMMENT COLUMN ${identifier(name)} ${literal(from)}`;
    });
    if (commands.length > 0)
      await this.target.server.sendLong(`ALTER TABLE ${qualified(next)} ${commands.join(', ')}`);
  }

  private async completeSwap(): Promise<void> {
    const { live, old, next, isSwapped } = await readPair(this.target);
    if (!isSwapped)
      throw new SyncError('transient', `${displayName(live.name)} still shows the old table after the swap.`);
    await updateViews(next, live);
    if (!old) return;
    const until = old.metadata?.build?.until ?? Date.now() + this.request.keepFor;
    await closeTable(live.server, old, {
      of: live.name.name,
      role: 'kept',
      until,
      isUndo: next.metadata?.build?.isUndo,
    });
    // Other jobs do not wait for this job's lock, so they may have written until the old table was closed.
    if (!hasColumn(old, SOURCE)) return;
    await this.addMissingColumns({ live, old, next, isSwapped });
    await this.carryOver();
    await updateViews((await readPair(this.target)).next, live);
  }
}
