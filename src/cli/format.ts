import type { JobStatus } from '../engine/status.js';

export { grouped as number } from '../plugin/text.js';

const UNITS = [
  ['d', 86_400_000],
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

export function holderText({ pid, host, since }: NonNullable<JobStatus['running']>): string {
  return `process ${pid} on ${host}, since ${since}`;
}

/** Documents can hold escape sequences, which a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** Aligns the rows' cells. */
export function table(rows: readonly (readonly string[])[], indent = ''): string {
  const widths =
    rows[0]?.map((_, column) => rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0)) ??
    [];
  return rows
    .map(
      (row) =>
        indent +
        row
          .map((cell, column) => cell.padEnd(widths[column]!))
          .join('  ')
          .trimEnd(),
    )
    .join('\n');
}

/** Indented labels and values. A fact without a value is left out. */
export function facts(entries: readonly (readonly [string, string | false | null | undefined])[]): string {
  return table(
    entries.flatMap(([label, value]) => (value ? [[label, value]] : [])),
    '  ',
  );
}

export function indented(text: string, indent: string): string {
  return text.replace(/^/gm, indent);
}
