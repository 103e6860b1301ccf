import { isDeepStrictEqual } from 'node:util';
import { statusText } from '../../engine/commands/history.js';
import { publicField } from '../../state/store/reject-format.js';
import {
  type AuditCounts,
  hasRepairs,
  type Pass,
  RUN_NAMES,
  type RunResult,
  type StreamResult,
} from '../../engine/runtime/result.js';
import { describeSchemaChange, limitSchemaChanges } from '../../engine/runtime/schema-changes.js';
import { formatNumber, pluralize, truncate } from '../../plugin/helpers/text.js';
import type { SchemaChange } from '../../plugin/columns.js';
import type { Counts } from '../../plugin/state/collector.js';
import { cursorText } from '../../state/cursor/cursor-text.js';
import { duration, type Fact, formatWindow, headline, report } from './format.js';

/** With more streams than this, a plain one gets a single line. */
const MOST_IN_FULL = 10;
const MOST_SCHEMA_CHANGES = 20;
/** How writers end the name under which `converted` counts a column's overflows. */
const KEPT_IN_EXTRA = ': kept in _extra';

/** "5 passed, 1 failed". */
function listCounts(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([name, count]) => `${formatNumber(count)} ${name}`)
    .join(', ');
}

export function formatCounts(counts: Omit<Counts, 'bytes'>, dryRun: boolean): string {
  const others = (['unchanged', 'filtered', 'rejected'] as const).filter((name) => counts[name] > 0);
  const always = listCounts({ read: counts.read, [dryRun ? 'would be written' : 'written']: counts.written });
  return [always, ...others.map((name) => `${formatNumber(counts[name])} ${name}`)].join(', ');
}

/** "500 compared, 2 repaired". It is empty if the audit did nothing. */
export function formatAudit({ compared, repaired, deleted }: AuditCounts): string {
  const counts = Object.entries({ compared, repaired, deleted });
  return listCounts(Object.fromEntries(counts.filter(([, count]) => count > 0)));
}

function formatPass(pass: Pass): string {
  return `${formatWindow(pass)} (${pass.resumed ? 'resumed ' : ''}${RUN_NAMES[pass.kind]})`;
}

function formatReconciled({
  compared,
  extra,
  missing,
  repaired,
}: NonNullable<StreamResult['reconciled']>): string {
  return `${pluralize(compared, 'key')}: ${listCounts({ extra, missing, repaired })}`;
}

export function schemaFacts(changes: SchemaChange[], dryRun: boolean): Fact[] {
  const shown = limitSchemaChanges(changes, MOST_SCHEMA_CHANGES);
  const more = changes.length - shown.length;
  return [
    ...shown.map((change): Fact => ['schema', describeSchemaChange(change, dryRun)]),
    ['schema', more > 0 && `and ${formatNumber(more)} more; see --json`],
  ];
}

/** The conversions that no schema change tells of. */
function otherConversions({ converted, schemaChanges }: StreamResult): [string, number][] {
  const isTold = (what: string): boolean =>
    what.endsWith(KEPT_IN_EXTRA) &&
    schemaChanges.some(({ writer, column, change }) => {
      const prefix = writer === undefined ? '' : `${writer}: `;
      const name = what.slice(prefix.length, -KEPT_IN_EXTRA.length);
      return change === 'overflowed' && what.startsWith(prefix) && publicField(name) === column;
    });
  return Object.entries(converted).filter(([what]) => !isTold(what));
}

function streamFacts(result: StreamResult, dryRun: boolean): Fact[] {
  const { stream, destination, status, deleted, reconciled, previousWatermark, watermark } = result;
  const { unresolvedRejects: rejects } = result;
  const moved = isDeepStrictEqual(previousWatermark, watermark)
    ? '(unchanged)'
    : `-> ${cursorText(watermark)}`;
  return [
    ['stream', `${stream} -> ${destination ?? '?'}${status === 'succeeded' ? '' : ` (${status})`}`],
    ...result.passes.map((pass): Fact => ['window', formatPass(pass)]),
    ['documents', formatCounts(result, dryRun)],
    ...Object.entries(result.steps).map(([node, { passed, filtered, failed }]): Fact => [
      'step',
      `${node}: ${listCounts({ passed, filtered, failed })}`,
    ]),
    ...Object.entries(result.writers).map(([node, counts]): Fact => [
      'writer',
      `${node}: ${formatCounts(counts, dryRun)}`,
    ]),
    ['deletions', deleted > 0 && `${formatNumber(deleted)} of those written`],
    ['reconciled', reconciled && formatReconciled(reconciled)],
    ['audit', formatAudit(result.audit)],
    ...schemaFacts(result.schemaChanges, dryRun),
    ...otherConversions(result).map(([what, count]): Fact => [
      'converted',
      `${what}, ${pluralize(count, 'value')}`,
    ]),
    ['rejects', rejects > 0 && `${formatNumber(rejects)} unresolved; see \`sync rejects list\``],
    ['watermark', `${cursorText(previousWatermark)} ${moved}`],
  ];
}

/** Whether the stream needs a look, whatever its counts are. */
function isNotable({ status, unresolvedRejects, audit, schemaChanges }: StreamResult): boolean {
  return status !== 'succeeded' || unresolvedRejects > 0 || hasRepairs(audit) || schemaChanges.length > 0;
}

function isIdle(result: StreamResult): boolean {
  return result.read === result.unchanged && !isNotable(result);
}

/** Whether the stream has nothing to report but its counts. */
function isPlain(result: StreamResult): boolean {
  return !result.reconciled && Object.keys(result.converted).length === 0 && !isNotable(result);
}

export function summary(result: RunResult): string {
  // A run that never began has only its error, which is in the log.
  if (result.streams.length === 0 || result.errorKind === 'refused') return '';
  const { job, seconds, dryRun, streams, read, bottleneck } = result;
  // Among hundreds of streams, the idle ones would make the others hard to find.
  const shown = streams.length > 1 ? streams.filter((stream) => !isIdle(stream)) : streams;
  const idle = streams.length - shown.length;
  const outcome = `${statusText(result)} in ${duration(seconds * 1000)}`;
  const rate = `${pluralize(Math.round(read / seconds), 'document')}/s`;
  return report(dryRun ? `${job}: dry run ${outcome}, and changed nothing` : `${job}: ${outcome}`, [
    ...shown.flatMap((stream): Fact[] =>
      shown.length > MOST_IN_FULL && isPlain(stream)
        ? [['stream', `${stream.stream}: ${formatCounts(stream, dryRun)}`]]
        : streamFacts(stream, dryRun),
    ),
    ['idle', idle > 0 && `${pluralize(idle, 'stream')} with nothing new`],
    ['total', streams.length > 1 && formatCounts(result, dryRun)],
    ['total audit', streams.length > 1 && formatAudit(result.audit)],
    ['speed', bottleneck && `${rate}; the bottleneck was the ${bottleneck}`],
    ['error', result.error && truncate(headline(result.error), 200)],
    ['retries', result.retries > 0 && formatNumber(result.retries)],
    ['accepted', result.accepted.length > 0 && result.accepted.join(', ')],
    ['warnings', result.warnings.length > 0 && `${result.warnings.length}, in the log`],
    ['state', result.state],
    ['try', result.firstQuery],
  ]);
}
