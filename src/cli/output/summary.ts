import { isDeepStrictEqual } from 'node:util';
import { statusText } from '../../engine/commands/history.js';
import { RUN_NAMES, type RunResult, type StreamResult } from '../../engine/runtime/result.js';
import { formatNumber, pluralize, truncate } from '../../plugin/helpers/text.js';
import type { Counts } from '../../plugin/state/collector.js';
import { cursorText } from '../../state/cursor/cursor-text.js';
import { duration, type Fact, headline, report, formatWindow } from './format.js';

/** With more streams than this, a plain one gets a single line. */
const MOST_IN_FULL = 10;

export function formatCounts(counts: Omit<Counts, 'bytes'>, dryRun: boolean): string {
  return (['read', 'written', 'unchanged', 'filtered', 'rejected'] as const)
    .filter((name) => counts[name] > 0 || name === 'read' || name === 'written')
    .map(
      (name) => `${formatNumber(counts[name])} ${dryRun && name === 'written' ? 'would be written' : name}`,
    )
    .join(', ');
}

function streamFacts(stream: StreamResult, dryRun: boolean): Fact[] {
  const [before, after] = [cursorText(stream.previousWatermark), cursorText(stream.watermark)];
  return [
    [
      'stream',
      `${stream.stream} -> ${stream.destination ?? '?'}${stream.status === 'succeeded' ? '' : ` (${stream.status})`}`,
    ],
    ...stream.passes.map((pass): Fact => [
      'window',
      `${formatWindow(pass)} (${pass.resumed ? 'resumed ' : ''}${RUN_NAMES[pass.kind]})`,
    ]),
    ['documents', formatCounts(stream, dryRun)],
    ...Object.entries(stream.steps).map(([node, { passed, filtered, failed }]): Fact => [
      'step',
      `${node}: ${formatNumber(passed)} passed, ${formatNumber(filtered)} filtered, ${formatNumber(failed)} failed`,
    ]),
    ...Object.entries(stream.writers).map(([node, counts]): Fact => [
      'writer',
      `${node}: ${formatCounts(counts, dryRun)}`,
    ]),
    ['deletions', stream.deleted > 0 && `${formatNumber(stream.deleted)} of those written`],
    [
      'reconciled',
      stream.reconciled &&
        `${pluralize(stream.reconciled.compared, 'key')}: ${formatNumber(stream.reconciled.extra)} extra, ${formatNumber(stream.reconciled.missing)} missing, ${formatNumber(stream.reconciled.repaired)} repaired`,
    ],
    ...Object.entries(stream.converted).map(([what, count]): Fact => [
      'converted',
      `${what}, ${pluralize(count, 'value')}`,
    ]),
    [
      'rejects',
      stream.unresolvedRejects > 0 &&
        `${formatNumber(stream.unresolvedRejects)} unresolved; see \`sync rejects list\``,
    ],
    [
      'watermark',
      isDeepStrictEqual(stream.previousWatermark, stream.watermark)
        ? `${before} (unchanged)`
        : `${before} -> ${after}`,
    ],
  ];
}

function isIdle({ status, read, unchanged, unresolvedRejects }: StreamResult): boolean {
  return status === 'succeeded' && read === unchanged && unresolvedRejects === 0;
}

/** Whether the stream has nothing to report but its counts. */
function isPlain({ status, converted, unresolvedRejects, reconciled }: StreamResult): boolean {
  return (
    status === 'succeeded' && unresolvedRejects === 0 && !reconciled && Object.keys(converted).length === 0
  );
}

export function summary(result: RunResult): string {
  // A run that never began has only its error, which is in the log.
  if (result.streams.length === 0 || result.errorKind === 'refused') return '';
  const { job, seconds, dryRun, streams, read, bottleneck } = result;
  // Among hundreds of streams, the idle ones would make the others hard to find.
  const shown = streams.length > 1 ? streams.filter((stream) => !isIdle(stream)) : streams;
  const idle = streams.length - shown.length;
  return report(
    `${job}: ${dryRun ? 'dry run ' : ''}${statusText(result)} in ${duration(seconds * 1000)}${dryRun ? ', and changed nothing' : ''}`,
    [
      ...shown.flatMap((stream): Fact[] =>
        shown.length > MOST_IN_FULL && isPlain(stream)
          ? [['stream', `${stream.stream}: ${formatCounts(stream, dryRun)}`]]
          : streamFacts(stream, dryRun),
      ),
      ['idle', idle > 0 && `${pluralize(idle, 'stream')} with nothing new`],
      ['total', streams.length > 1 && formatCounts(result, dryRun)],
      [
        'speed',
        bottleneck && `${formatNumber(read / seconds)} documents/s; the bottleneck was the ${bottleneck}`,
      ],
      ['error', result.error && truncate(headline(result.error), 200)],
      ['retries', result.retries > 0 && formatNumber(result.retries)],
      ['accepted', result.accepted.length > 0 && result.accepted.join(', ')],
      ['warnings', result.warnings.length > 0 && `${result.warnings.length}, in the log`],
      ['state', result.state],
    ],
  );
}
