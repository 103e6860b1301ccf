import { expect, test } from 'vitest';
import { ConversionError } from '../../../../plugins/common/convert/loss.js';
import { fetchGreatestUpTo } from '../../../../plugins/common/write/greatest-cursor.js';

const wanted = { table: 'shop.orders', field: 'version', form: 'a number' };
const compare = () => ({ value: 'v', limit: '9', parse: (text: string) => ({ $numberLong: text }) });

test('the greatest value within the bound becomes a cursor value', async () => {
  const fetchText = async (value: string, bound: string) =>
    value === 'v' && bound === 'v <= 9' ? '7' : null;
  expect(await fetchGreatestUpTo(compare, wanted, fetchText)).toEqual({ $numberLong: '7' });
  expect(await fetchGreatestUpTo(compare, wanted, async () => null)).toBeUndefined();
});

test('a column that cannot hold the cursor is refused, and other errors pass', async () => {
  const failWith = (error: Error) => () => {
    throw error;
  };
  const refusal = 'needs a column of shop.orders that holds the cursor version as a number';
  for (const each of [() => undefined, failWith(new ConversionError('is not a number'))])
    await expect(fetchGreatestUpTo(each, wanted, async () => '7')).rejects.toThrow(refusal);
  await expect(fetchGreatestUpTo(compare, wanted, failWith(new Error('outage')))).rejects.toThrow('outage');
});
