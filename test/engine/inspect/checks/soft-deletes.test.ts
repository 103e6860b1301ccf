import { expect, test } from 'vitest';
import { scenario } from '../../../support/index.js';
import { at, ids, refusal, seed, succeed } from '../../../support/steps.js';

const withValues = (field: string, values: unknown[]) =>
  values.map((value, _id) => ({ _id, [field]: value, updateDate: at(_id * 3600) }));

test.each([
  ['status', ['active', 'deleted', 'active']],
  ['status', [1, 2, 1]],
  ['lifecycle', [null, 'over', 'live']],
])('a %s of %j is refused as `deletes.field` until `equals` names its values', async (field, values) => {
  const s = await scenario();
  await seed(s, withValues(field, values));
  expect(await refusal(s, s.job({ deletes: { field } }))).toContain('equals: [deleted]');
  await succeed(s, s.job({ deletes: { field, equals: values[1] } }));
  expect(await ids(s)).toEqual([0, 2]);
});

test('it is refused when the field first appears in a later run', async () => {
  const s = await scenario();
  await seed(s, withValues('note', ['a', 'b']));
  const job = s.job({ deletes: { field: 'lifecycle' } });
  await succeed(s, job);
  await s.orders.updateMany({}, { $set: { lifecycle: 'live', updateDate: at(9 * 3600) } });
  expect(await refusal(s, job)).toContain('accept: [deletes-unclear]');
});

test.each([
  ['deleted', ['N', 'Y', 'Y']],
  ['hidden', [false, true, true]],
  ['deletedAt', [null, '2026-01-01', '2026-01-02']],
  ['deletedBy', [null, 'support', '']],
])('%s needs no `equals`', async (field, values) => {
  const s = await scenario();
  await seed(s, withValues(field, values));
  await succeed(s, s.job({ deletes: { field } }));
  expect(await ids(s)).toEqual(field === 'deletedBy' ? [0, 2] : [0]);
});
