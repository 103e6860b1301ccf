import { isDeepStrictEqual } from 'node:util';
import { type RunResult, type StreamResult, RUN_NAMES } from '../../engine/runtime/result.js';
import { statusText } from '../../engine/commands/history.js';
import type { Counts } from '../../plugin/state/collector.js';
import { pluralize, truncate } from '../../plugin/helpers/text.js';
import { cursorText } from '../../state/cursor/cursor-text.js';
import { duration, type Fact, headline, number, report, windowText } from './format.js';

const MOST_IN_FULL = 10;

export function countsText(counts: Omit<Counts, 'bytes'>, dryRun: boolean): string {
  return (['read', 'written', 'unchanged', 'filtered', 'rejected'] as const)
    .filter((name) => counts[name] > 0 || name === 'read' || name === 'written')
    .map((name) => `${number(counts[name])} ${dryRun && name === 'written' ? 'would be written' : name}`)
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
      `${windowText(pass)} (${pass.resumed ? 'resumed ' : ''}${RUN_NAMES[pass.kind]})`,
    ]),
    ['documents', countsText(stream, dryRun)],
    ...Object.entries(stream.steps).map(([node, { passed, filtered, failed }]): Fact => [
      'step',
      `${node}: ${number(passed)} passed, ${number(filtered)} filtered, ${number(failed)} failed`,
    ]),
    ...Object.entries(stream.writers).map(([node, counts]): Fact => [
      'writer',
      `${node}: ${countsText(counts, dryRun)}`,
    ]),
    ['deletions', stream.deleted > 0 && `${number(stream.deleted)} of those written`],
    [
      'reconciled',
      stream.reconciled &&
        `${pluralize(stream.reconciled.compared, 'key')}: ${number(stream.reconciled.extra)} extra, ${number(stream.reconciled.missing)} missing, ${number(stream.reconciled.repaired)} repaired`,
    ],
    ...Object.entries(stream.converted).map(([what, count]): Fact => [
      'converted',
      `${what}, ${pluralize(count, 'value')}`,
    ]),
    [
      'rejects',
      stream.unresolvedRejects > 0 &&
        `${number(stream.unresolvedRejects)} unresolved; see \`sync rejects list\``,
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

/** Whether its counts say all that needs saying. */
function isPlain({ status, converted, unresolvedRejects, reconciled }: StreamResult): boolean {
  return (
    status === 'succeeded' && unresolvedRejects === 0 && !reconciled && Object.keys(converted).length === 0
  );
}

export function summary(result: RunResult): string {
  // The error says all there is to say of a run that never began.
  if (result.streams.length === 0 || result.errorKind === 'refused') return '';
  const { job, seconds, dryRun, streams, read, bottleneck } = result;
  // Among hundreds of streams, the idle ones would bury the rest.
  const shown = streams.length > 1 ? streams.filter((stream) => !isIdle(stream)) : streams;
  const idle = streams.length - shown.length;
  return report(
    `${job}: ${dryRun ? 'dry run ' : ''}${statusText(result)} in ${duration(seconds * 1000)}${dryRun ? ', and changed nothing' : ''}`,
    [
      ...shown.flatMap((stream): Fact[] =>
        shown.length > MOST_IN_FULL && isPlain(stream)
          ? [['stream', `${stream.stream}: ${countsText(stream, dryRun)}`]]
          : streamFacts(stream, dryRun),
      ),
      ['idle', idle > 0 && `${pluralize(idle, 'stream')} with nothing new`],
      ['total', streams.length > 1 && countsText(result, dryRun)],
      ['speed', bottleneck && `${number(read / seconds)} documents/s; the bottleneck was the ${bottleneck}`],
      ['error', result.error && truncate(headline(result.error), 200)],
      ['retries', result.retries > 0 && number(result.retries)],
      ['accepted', result.accepted.length > 0 && result.accepted.join(', ')],
      ['warnings', result.warnings.length > 0 && `${result.warnings.length}, in the log`],
      ['state', result.state],
    ],
  );
}
