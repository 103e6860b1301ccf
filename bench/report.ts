import { markdownTable } from 'markdown-table';
import type { Sample } from './measure.js';

const HEADINGS = ['', 'Wall s', 'Node CPU s', 'mongod CPU s', 'ClickHouse CPU s', 'Peak MB'];

export const count = (n: number) => n.toLocaleString('en');

export function printResults(title: string, results: Record<string, Sample>) {
  const rows = Object.entries(results).map(([name, { wall, nodeCpu, mongodCpu, clickhouseCpu, peakMB }]) => [
    name,
    ...[wall, nodeCpu, mongodCpu, clickhouseCpu].map((seconds) => seconds?.toFixed(2)),
    peakMB?.toFixed(0),
  ]);
  const align = HEADINGS.map((heading) => (heading ? 'r' : 'l'));
  console.log(`\n## ${title}\n\n${markdownTable([HEADINGS, ...rows], { align })}\n`);
}

/** A missed target is a finding, not a failure: it depends on the machine. */
export function printTarget(what: string, value: number, target: { atLeast: number } | { atMost: number }) {
  const [isMet, goal] =
    'atLeast' in target
      ? [value >= target.atLeast, `at least ${count(target.atLeast)}`]
      : [value <= target.atMost, `at most ${count(target.atMost)}`];
  console.log(`- ${what}: ${count(Number(value.toFixed(2)))} (target ${goal}: ${isMet ? 'met' : 'MISSED'})`);
}

export function printMemoryTarget({ peakMB }: Sample) {
  printTarget('Peak memory of sync, MB', Math.round(peakMB!), { atMost: 300 });
}
