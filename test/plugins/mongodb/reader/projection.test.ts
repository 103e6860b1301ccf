import { expect, test } from 'vitest';
import { scenario } from '../../../support/index.js';
import { column, dated, seed, succeed } from '../../../support/steps.js';

const columns = { _id: 'Int32', note: 'String' };

test('declared columns spare the server large fields, and a first load does not pay to drop small ones', async () => {
  const s = await scenario();
  await seed(
    s,
    dated([1]).map((each) => ({ ...each, other: 'x'.repeat(1000) })),
    'large',
  );
  await seed(
    s,
    dated([1]).map((each) => ({ ...each, note: 'x'.repeat(1000), other: 1 })),
    'small',
  );
  const job = s.job({ reader: { collections: ['large', 'small'] }, writer: { columns } });
  await s.db.command({ profile: 2 });
  await succeed(s, job);

  const walks = await s.db
    .collection('system.profile')
    .find({ 'command.hint': { _id: 1 } })
    .toArray();
  await s.db.command({ profile: 0 });
  expect(Object.fromEntries(walks.map(({ command }) => [command.find, command.projection]))).toEqual({
    large: { _id: 1, updateDate: 1, note: 1 },
    small: undefined,
  });
  // The next run projects both, and still knows the documents again.
  expect(await succeed(s, job)).toMatchObject({ written: 0, unchanged: 2 });
});

test('a changed projection warns that earlier rows lack its fields', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  await succeed(s, s.job({ reader: { projection: { note: 0 } } }));
  const { warnings } = await succeed(s, s.job());
  expect(warnings).toEqual([expect.stringContaining('--full')]);
});

test('a null _id is a key of its own', async () => {
  const s = await scenario();
  const [document] = dated([1]);
  await seed(
    s,
    [null, 'null'].map((_id) => ({ ...document, _id })),
  );
  await succeed(s, s.job());
  expect((await column(s, '_id_type')).sort()).toEqual(['null', 'string']);
});
