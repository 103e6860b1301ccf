// How readers split a stream into ranges, and the SQL conditions that select a range.
import type { CursorValue, Window } from '../../../src/plugin/index.js';

export const MAX_TASKS = 1024;

/** The rows that a task should have, and the fewest that are worth a task of their own. */
export interface TaskSize {
  preferred: number;
  smallest: number;
}

/** How many tasks should read these rows. It is a multiple of `channels` where possible, so that none is idle. */
export function countTasks(rows: number, channels: number, { preferred, smallest }: TaskSize): number {
  const tasksPerChannel = Math.ceil(rows / preferred / channels);
  return Math.max(1, Math.min(tasksPerChannel * channels, Math.floor(rows / smallest), MAX_TASKS));
}

/**
 * Whether a window has no upper end. Such a window must not be split by anything that an update can change: an
 * updated row could move from a range that is still unread into one that is finished.
 */
export function isOpenEnded(window: Window | undefined): boolean {
  return window !== undefined && window.before === undefined;
}

/**
 * Picks the keys that cut a sorted random sample into `tasks` equal parts. The ranges between them have about the
 * same size, however the keys are spread. `keyAt` returns undefined for a key that cannot be a cut.
 */
export function cutAtQuantiles(
  sampleSize: number,
  tasks: number,
  keyAt: (index: number) => string | undefined,
): string[] {
  const cuts = new Set<string>();
  for (let task = 1; task < tasks && sampleSize > 0; task++) {
    const cut = keyAt(Math.floor((sampleSize * task) / tasks));
    if (cut !== undefined) cuts.add(cut);
  }
  return [...cuts];
}

/** The ranges that sorted cuts make. The first range has no `from`, and the last has no `before`. */
export function rangesBetween<Cut>(cuts: readonly Cut[]): { from?: Cut; before?: Cut }[] {
  return [undefined, ...cuts].map((from, index) => ({ from, before: cuts[index] }));
}

export type RangeOperator = '>' | '>=' | '<' | '<=';

/**
 * The SQL condition for the rows whose key is `operator` a given key, in the order of the key's columns. Each item
 * of `columns` compares one column with its value in that key. The columns are compared one by one, because a
 * comparison of tuples fails on NULL, and keeps MySQL and ClickHouse from using their index.
 */
export function keysetCondition(
  operator: RangeOperator,
  columns: readonly ((operator: RangeOperator) => string)[],
): string {
  const strict = operator.startsWith('>') ? '>' : '<';
  return columns.reduceRight(
    (rest, compare) =>
      rest ? `${compare(`${strict}=`)} AND (${compare(strict)} OR ${rest})` : compare(operator),
    '',
  );
}

/** The SQL conditions for the rows in a window. `compare` compares the cursor with a value. */
export function windowConditions(
  { from, before }: Window,
  compare: (operator: RangeOperator, value: CursorValue) => string,
): string[] {
  return [
    ...(from === undefined ? [] : [compare('>=', from)]),
    ...(before === undefined ? [] : [compare('<', before)]),
  ];
}
