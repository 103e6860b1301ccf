import { expect, test } from 'vitest';
import { scenario } from '../support/index.js';
import { at, ids, refusal, seed, succeed } from '../support/steps.js';

const withValues = (field: string, values: unknown[]) =>
  values.map((value, _id) => ({ _id, [field]: value, updateDate: at(_id * 3600) }));

test('a status as `deletes.field` is refused until `equals` names its values', async () => {
  const s = await scenario();
  await seed(s, withValues('status', ['active', 'deleted', 'active']));
  expect(await refusal(s, s.job({ deletes: { field: 'status' } }))).toContain('equals: [deleted]');
  await succeed(s, s.job({ deletes: { field: 'status', equals: ['deleted'] } }));
  expect(await ids(s)).toEqual([0, 2]);
});

test.each([
  ['deleted', ['N', 'Y', 'Y']],
  ['deletedAt', [null, '2026-01-01', '2026-01-02']],
  ['deletedBy', [null, 'support', '']],
])('text in %s needs no `equals`', async (field, values) => {
  const s = await scenario();
  await seed(s, withValues(field, values));
  await succeed(s, s.job({ deletes: { field } }));
  expect(await ids(s)).toEqual(field === 'deletedBy' ? [0, 2] : [0]);
});
