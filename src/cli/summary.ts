import { isDeepStrictEqual } from 'node:util';
import type { Pass, RunResult, StreamResult } from '../engine/result.js';
import { statusText } from '../engine/run-history.js';
import type { Counts } from '../plugin/collector.js';
import { counted, shortened } from '../plugin/text.js';
import { cursorText } from '../state/cursor-text.js';
import { duration, facts, number } from './format.js';

const MOST_IN_FULL = 10;

export function windowText({ from, to }: Pick<Pass, 'from' | 'to'>): string {
  if (from === null && to === null) return 'everything';
  return [from !== null && `from ${cursorText(from)}`, to !== null && `before ${cursorText(to)}`]
    .filter(Boolean)
    .join(' to ');
}

export function countsText(counts: Omit<Counts, 'bytes'>, dryRun: boolean): string {
  return (['read', 'written', 'unchanged', 'filtered', 'rejected'] as const)
    .filter((name) => counts[name] > 0 || name === 'read' || name === 'written')
    .map((name) => `${number(counts[name])} ${dryRun && name === 'written' ? 'would be written' : name}`)
    .join(', ');
}

function streamFacts(stream: StreamResult, dryRun: boolean): Parameters<typeof facts>[0] {
  const [before, after] = [cursorText(stream.previousWatermark), cursorText(stream.watermark)];
  return [
    [
      'stream',
      `${stream.stream} -> ${stream.destination ?? '?'}${stream.status === 'succeeded' ? '' : ` (${stream.status})`}`,
    ],
    ...stream.passes.map((pass): [string, string] => [
      'window',
      `${windowText(pass)} (${pass.resumed ? 'resumed ' : ''}${pass.kind} run)`,
    ]),
    ['documents', countsText(stream, dryRun)],
    ...Object.entries(stream.steps).map(([node, { passed, filtered, failed }]): [string, string] => [
      'step',
      `${node}: ${number(passed)} passed, ${number(filtered)} filtered, ${number(failed)} failed`,
    ]),
    ...Object.entries(stream.writers).map(([node, counts]): [string, string] => [
      'writer',
      `${node}: ${countsText(counts, dryRun)}`,
    ]),
    ['deletions', stream.deleted > 0 && `${number(stream.deleted)} of those written`],
    [
      'reconciled',
      stream.reconciled &&
        `${counted(stream.reconciled.compared, 'key')}: ${number(stream.reconciled.extra)} extra, ${number(stream.reconciled.missing)} missing, ${number(stream.reconciled.repaired)} mended`,
    ],
    ...Object.entries(stream.converted).map(([what, count]): [string, string] => [
      'converted',
      `${what}, ${counted(count, 'value')}`,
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
  return [
    `${job}: ${dryRun ? 'dry run ' : ''}${statusText(result)} in ${duration(seconds * 1000)}${dryRun ? ', and changed nothing' : ''}`,
    facts([
      ...shown.flatMap((stream): ReturnType<typeof streamFacts> =>
        shown.length > MOST_IN_FULL && isPlain(stream)
          ? [['stream', `${stream.stream}: ${countsText(stream, dryRun)}`]]
          : streamFacts(stream, dryRun),
      ),
      ['idle', idle > 0 && `${counted(idle, 'stream')} with nothing new`],
      ['total', streams.length > 1 && countsText(result, dryRun)],
      ['speed', bottleneck && `${number(read / seconds)} documents/s; the bottleneck was the ${bottleneck}`],
      ['error', result.error && shortened(result.error.split('\n', 1)[0]!, 200)],
      ['retries', result.retries > 0 && number(result.retries)],
      ['warnings', result.warnings.length > 0 && `${result.warnings.length}, in the log`],
      ['state', result.state],
    ]),
  ].join('\n');
}
