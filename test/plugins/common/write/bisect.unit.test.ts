import { expect, test } from 'vitest';
import { bisect, type BisectedWrite, sendOrBisect } from '../../../../plugins/common/write/bisect.js';

const ROWS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];

/** A write that is refused whenever it has one of the `bad` rows. */
function writeWithout(bad: number[], more: Partial<BisectedWrite<number, string>> = {}) {
  const seen = { sent: [] as number[][], stored: [] as number[], rejected: [] as [number, string][] };
  const write: BisectedWrite<number, string> = {
    async send(rows) {
      seen.sent.push(rows);
      if (rows.some((row) => bad.includes(row))) return `refused ${rows.join()}`;
      seen.stored.push(...rows);
    },
    reject: (row, refusal) => seen.rejected.push([row, refusal]),
    ...more,
  };
  return { write, ...seen };
}

test('rows that are not refused are sent once', async () => {
  const { write, sent } = writeWithout([]);
  await sendOrBisect(ROWS, write);
  expect(sent).toEqual([ROWS]);
});

test.each([2, 4])('in %i parts, each row is stored once or rejected with its own refusal', async (parts) => {
  const { write, stored, rejected } = writeWithout([0, 6, 9], { parts });
  await sendOrBisect(ROWS, write);
  expect(stored).toEqual([1, 2, 3, 4, 5, 7, 8]);
  expect(rejected).toEqual([0, 6, 9].map((row) => [row, `refused ${row}`]));
});

test('rows that were refused already are not sent together again', async () => {
  const { write, sent } = writeWithout([1]);
  await bisect([0, 1], 'refused', write);
  expect(sent).toEqual([[0], [1]]);
});

test('a check that throws stops the search', async () => {
  const { write, rejected } = writeWithout(ROWS, {
    check() {
      if (rejected.length >= 2) throw new Error('too many');
    },
  });
  await expect(sendOrBisect(ROWS, write)).rejects.toThrow('too many');
  expect(rejected).toHaveLength(2);
});
