// A stream's rows are known by the names of its job and itself, which another job file may have too. So a table
// that Tidemark created also records which source each name stands for.
import type { Problem } from '../../../../src/plugin/index.js';
import type { Alteration } from '../schema/alter.js';
import { SOURCE } from '../column-names.js';
import { displayName } from '../../sql/quote.js';
import { columnNamed, type Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';

function recordedSource(table: Table, target: Target): string | undefined {
  return target.owns(table)
    ? table.metadata?.owner?.source
    : columnNamed(table, SOURCE)?.metadata?.sources?.[target.sourceLabel(table)];
}

/** Whether the stream's name stands for another source in this table. That may be its own, at an old address. */
export function namesake(table: Table, target: Target): Problem | undefined {
  const recorded = recordedSource(table, target);
  if (recorded === undefined || recorded === target.sourceId) return undefined;
  const { name, address } = target.stream.source;
  return {
    message: `${displayName(table)} was filled by a job that is also named ${target.options.source ?? target.job}, from a source other than ${name} on ${address}. Their rows would replace each other.`,
    fix: 'If this is a second job, give it a label of its own in `writer.source`. If it is the same job and its source has moved, run once with --adopt-state.',
  };
}

/** Records the stream, the source and the filter behind a `_source` label, unless they are recorded. */
export function claim(table: Table, target: Target): Alteration | undefined {
  const column = columnNamed(table, SOURCE);
  if (!column || !table.metadata || target.owns(table)) return undefined;
  const label = target.sourceLabel(table);
  const { sources, filters, streams } = column.metadata ?? {};
  const { stream, filter } = target.record;
  if (sources?.[label] !== undefined && filters?.[label] === filter && streams?.[label] === stream)
    return undefined;
  const note = {
    sources: { [label]: target.sourceId, ...sources },
    filters: { ...filters, [label]: filter },
    streams: { ...streams, [label]: stream },
  };
  return { action: 'renote', column: { ...column, metadata: note } };
}
