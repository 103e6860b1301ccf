// What a rebuild tells its caller. These shapes are the `--json` output: keys are only ever added.
import type { RunResult } from '../runtime/result.js';
import type { NewTable, TableCounts } from './new-tables.js';

export interface TableResult {
  table: string;
  streams: string[];
  /** `unchanged` means that the old table is still in use. `discarded` is an unfinished rebuild that an undo has given up. */
  outcome: 'unchanged' | 'swapped' | 'discarded';
  /** Whether it goes on from an earlier attempt. */
  resumed: boolean;
  /** The definitions of the old and the new table, with one column or clause on each line. */
  before: string[];
  after: string[];
  counts: TableCounts;
  /** The old table, and when it is dropped. */
  kept: { table: string; until: string } | null;
}

export interface RebuildResult extends Pick<
  RunResult,
  'job' | 'status' | 'error' | 'errorKind' | 'dryRun' | 'seconds' | 'warnings'
> {
  undo: boolean;
  /** For how long it held the job's lock. */
  lockSeconds: number;
  tables: TableResult[];
}

/** The result shares `counts` with the table, so it is up to date however the rebuild ends. */
export function describeTable({ name, feeds, rebuild, counts }: NewTable): TableResult {
  return {
    table: name,
    streams: feeds.map(({ inspection }) => inspection.label),
    outcome: rebuild.stage === 'swapped' ? 'swapped' : 'unchanged',
    resumed: rebuild.stage !== 'new',
    ...rebuild.definitions,
    counts,
    kept: null,
  };
}
