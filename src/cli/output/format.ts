import type { JobStatus } from '../../engine/commands/status.js';
import type { Pass } from '../../engine/runtime/result.js';
import type { Finding } from '../../plugin/errors.js';
import { MILLISECONDS_PER_DAY } from '../../plugin/helpers/time.js';
import { cursorText } from '../../state/cursor/cursor-text.js';

const UNITS = [
  ['d', MILLISECONDS_PER_DAY],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

/** "0.4 s", "3 min 20 s", "2 d 5 h". */
export function duration(milliseconds: number): string {
  if (milliseconds < 60_000) return `${(milliseconds / 1000).toFixed(1)} s`;
  const index = UNITS.findIndex(([, size]) => milliseconds >= size);
  const [[unit, size], [smaller, smallerSize]] = [UNITS[index]!, UNITS[index + 1]!];
  return `${Math.floor(milliseconds / size)} ${unit} ${Math.floor((milliseconds % size) / smallerSize)} ${smaller}`;
}

export function age(milliseconds: number): string {
  return milliseconds >= 0 ? `${duration(milliseconds)} ago` : `in ${duration(-milliseconds)}`;
}

export function formatHolder({ pid, host, since }: NonNullable<JobStatus['running']>): string {
  return `process ${pid} on ${host}, since ${since}`;
}

export function formatWindow({ from, to }: Pick<Pass, 'from' | 'to'>): string {
  if (from === null && to === null) return 'everything';
  const bounds = [from !== null && `from ${cursorText(from)}`, to !== null && `before ${cursorText(to)}`];
  return bounds.filter(Boolean).join(' to ');
}

/** An error's first line. A colon that led into a list becomes a full stop. */
export function headline(error: string): string {
  return error.split('\n', 1)[0]!.replace(/:$/, '.');
}

/** Escapes control characters, because a terminal would obey the escape sequences in a document. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** Aligns the rows' cells. */
export function table(rows: readonly (readonly string[])[], indent = ''): string {
  const widest = (column: number): number =>
    rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0);
  const widths = rows[0]?.map((_, column) => widest(column)) ?? [];
  const lines = rows.map((row) => row.map((cell, column) => cell.padEnd(widths[column]!)).join('  '));
  return lines.map((line) => indent + line.trimEnd()).join('\n');
}

/** A job's name above a table, whose first row is `header`. */
export function listing(title: string, header: string[], rows: string[][]): string {
  return `${title}\n${table([header, ...rows], '  ')}`;
}

/** One line of a report. It is left out if it has no value. */
export type Fact = readonly [label: string, value: string | false | null | undefined];

/** Indented labels and values. */
export function facts(entries: readonly Fact[]): string {
  const rows = entries.flatMap(([label, value]) => (value ? [[label, value]] : []));
  return table(rows, '  ');
}

export function report(heading: string, entries: readonly Fact[]): string {
  return `${heading}\n${facts(entries)}`;
}

/** Quotes a word of a command that is printed for the user to paste. */
export function quoteForShell(word: string): string {
  return /^[\w./][\w./-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export function indented(text: string, indent: string): string {
  return text.replace(/^/gm, indent);
}

export function formatFindings(findings: readonly (Finding & { stream?: string | null })[]): string[] {
  const fatalFirst = findings.toSorted((a, b) => a.level.localeCompare(b.level));
  return fatalFirst.map(({ level, rule, stream, message, fix }) => {
    const heading = `${level}: ${rule}${stream ? ` (${stream})` : ''}`;
    return `\n${heading}\n${indented(`${message}\nFix: ${fix}`, '  ')}`;
  });
}
