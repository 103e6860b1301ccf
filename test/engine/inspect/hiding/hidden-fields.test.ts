// A path that a job hides must be the one that the documents have.
import { expect, test } from 'vitest';
import { scenario } from '../../../support/index.js';
import { dataTables } from '../../../support/state-copy.js';
import { at, column, dated, range, refusal, seed, streamOf, succeed } from '../../../support/steps.js';
import { mask, people } from './hiding-steps.js';

test('every way of hiding refuses a path that no document has, and names the nearest', async () => {
  const s = await scenario();
  const step = (options: object) => ({ transform: [options] });
  const streams = {
    mask: step(mask({ fields: ['Email'] })),
    hash: step({ use: 'hash', fields: ['emial'], secret: 'pepper' }),
    drop: step({ use: 'drop', fields: ['Email'] }),
    substring: step({ use: 'substring', field: 'Email', start: 0, length: 1 }),
    pad: step({ use: 'pad', field: 'Email', side: 'left', length: 2, text: 'x' }),
    projection: { reader: { projection: { Email: 0 } } },
  };
  for (const name of Object.keys(streams)) await seed(s, people([1]), name);

  const { status, json } = await s.run(s.job({ reader: { collections: ['*'] }, streams }));

  expect(status).toBe(2);
  for (const name of Object.keys(streams))
    expect(streamOf(json, name).error).toMatch(/No document .*Did you mean email\?.*optional: true/);
  expect(await s.sql('SHOW TABLES')).toEqual([]);
});

test('`optional` allows a field that no document has yet, and it is hidden when it comes', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  await refusal(s, s.job({ transform: [mask()] }));
  const job = s.job({
    reader: { projection: { pin: 0 }, optional: true },
    transform: [mask({ optional: true })],
  });
  await succeed(s, job);
  await seed(s, [{ _id: 2, email: 'abc', updateDate: at(7200) }]);
  await succeed(s, job);
  expect(await column(s, 'email')).toEqual([null, '***']);
});

test.each([
  ['emial', 'email'],
  ['taxNubmer', 'taxNumber'],
  ['profile.taxNumber', 'taxNumber'],
  ['phone', 'phoneNumber'],
])('`optional` does not allow %s where the documents have %s', async (path, meant) => {
  const s = await scenario();
  await seed(s, people([1], meant));
  const transform = [mask({ fields: [path], optional: true })];
  expect(await refusal(s, s.job({ transform }))).toContain(`Hide ${meant} too`);
  await succeed(s, s.job({ transform, accept: ['hidden-field-lookalike'] }));
});

test('a slip in an `optional` path is refused when the field first appears', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const job = s.job({ transform: [mask({ fields: ['emial'], optional: true })] });
  await succeed(s, job);
  await seed(s, people([2]));
  expect(await refusal(s, job)).toContain('Hide email too');
});

test('a hidden field that other documents or collections have in another place is refused', async () => {
  const s = await scenario();
  const nested = { _id: 2, contact: { email: 'ann@private.example' }, updateDate: at(0) };
  await seed(s, people([1]), 'users');
  await seed(s, [nested], 'leads');
  await seed(s, [...people([1]), nested], 'mixed');
  const reader = { collections: ['*'] };

  const { json } = await s.run(s.job({ reader, transform: [mask()] }));

  for (const name of ['leads', 'mixed'])
    expect(streamOf(json, name).error).toContain('Hide contact.email too');
  expect(await dataTables(s)).toEqual(['_tidemark_users', 'users']);
  await succeed(s, s.job({ reader, transform: [mask({ fields: ['email', 'contact.email'] })] }), '--full');
});

test('a step is judged by the documents as earlier steps leave them', async () => {
  const s = await scenario();
  await seed(s, [{ _id: 1, to: [{ mail: 'abc' }], updateDate: at(0) }]);
  const jobWith = (path: string) =>
    s.job({ transform: [{ use: 'rename', fields: { to: 'contacts' } }, mask({ fields: [path] })] });
  expect(await refusal(s, jobWith('contacts.Mail'))).toContain('Did you mean contacts.mail?');
  await succeed(s, jobWith('contacts.0.mail'));
});

test('a rare field that the sample misses is found in the source, also before a rename', async () => {
  const s = await scenario();
  const documents = dated(range(30_000), at);
  await seed(s, documents.with(15_000, { ...documents[15_000]!, ssn: '123' } as never));
  const transform = [{ use: 'rename', fields: { ssn: 'tax' } }, mask({ fields: ['tax'] })];
  expect((await s.cli(['check', s.job({ transform })])).status).toBe(0);
  expect((await s.cli(['check', s.job({ transform: [mask({ fields: ['ssx'] })] })])).status).toBe(2);
});

test('an empty collection is judged when it fills', async () => {
  const s = await scenario();
  await seed(s, []);
  const job = s.job({ transform: [mask({ fields: ['Email'] })] });
  await succeed(s, job);
  await seed(s, people([1]));
  expect(await refusal(s, job)).toContain('Did you mean email?');
});

test('among many collections, one that lacks the field runs, and one that spells it otherwise does not', async () => {
  const s = await scenario();
  await seed(s, people([1]), 'users');
  await seed(s, [{ ...dated([1])[0], notify: { email: true } }], 'logs');
  await seed(s, people([1], 'eMail'), 'leads');

  const { json } = await s.run(s.job({ reader: { collections: ['*'] }, transform: [mask()] }));

  expect(streamOf(json, 'leads').error).toContain('Did you mean eMail?');
  expect(await dataTables(s)).toEqual(['_tidemark_logs', '_tidemark_users', 'logs', 'users']);
});

test('a second spelling of a hidden field is refused until it is hidden too, or is not copied', async () => {
  const s = await scenario();
  await seed(s, [...people([1]), ...people([2], 'Email')]);
  expect(await refusal(s, s.job({ transform: [mask()] }))).toMatch(/have Email.*Hide Email too/);
  const listed = s.job({
    transform: [mask()],
    writer: { table: 'listed', columns: { email: 'Nullable(String)' } },
  });
  // Nothing leaks here, but the column would be empty for the documents with the other spelling.
  expect((await s.cli(['check', listed, '--json'])).json.findings).toMatchObject([{ rule: 'field-absent' }]);
  await succeed(s, s.job({ transform: [mask({ fields: ['email', 'Email'] })] }));
});

test.each(['Email', 'emailAddress', 'contact'])(
  'a field that the application renames to %s stops the job',
  async (name) => {
    const s = await scenario();
    await seed(s, people(range(30)));
    const job = s.job({ transform: [mask()] });
    await succeed(s, job);
    await seed(s, people([30], name));
    expect(await refusal(s, job)).toContain(`Hide ${name} too`);
  },
);

test('a short name with one letter replaced is another field, and one with a letter added is not', async () => {
  const s = await scenario();
  await seed(s, [...people([1], 'name'), ...people([2], 'game')]);
  const job = s.job({ transform: [mask({ fields: ['name'] })] });
  await succeed(s, job);
  await seed(s, people([3], 'names'));
  expect(await refusal(s, job)).toContain('Hide names too');
});

test.each([
  ['_email', 'email'],
  ['spin', 'pin'],
  ['phone2', 'phone1'],
])('%s in place of the hidden %s is refused', async (other, path) => {
  const s = await scenario();
  await seed(s, [...people([1], path), ...people([2], other)]);
  expect(await refusal(s, s.job({ transform: [mask({ fields: [path] })] }))).toContain(`Hide ${other} too`);
});

test('a field that comes and goes does not stop the job', async () => {
  const s = await scenario();
  await seed(s, [...dated([1]), { ...dated([2])[0], resetToken: 'abc' }]);
  const job = s.job({ reader: { projection: { resetToken: 0 } } });
  await succeed(s, job);
  await s.orders.updateMany({}, { $unset: { resetToken: 1 }, $set: { updateDate: at(9 * 3600) } });
  await succeed(s, job);
  await succeed(s, job, '--full');
});

test('an idle run takes no sample, and a run with changes looks only at the newest documents', async () => {
  const s = await scenario();
  await seed(s, people(range(3)));
  const job = s.job({ transform: [mask()] });
  await succeed(s, job);
  await s.db.setProfilingLevel('all');
  const samples = () =>
    s.db
      .collection('system.profile')
      .countDocuments({ 'command.aggregate': 'orders', 'command.pipeline.$limit': { $gte: 200 } });

  await succeed(s, job);
  expect(await samples()).toBe(0);
  await seed(s, people([3]));
  await succeed(s, job);
  expect(await samples()).toBe(1);
});

test('a hash needs a secret, or `secret: none`, which gives the plain hash', async () => {
  const s = await scenario();
  await seed(s, people([1]));
  for (const step of [
    { use: 'hash', fields: ['email'] },
    { use: 'hashText', field: 'email', algorithm: 'md5' },
  ])
    expect(await s.run(s.job({ transform: [step] }))).toMatchObject({
      status: 2,
      json: { error: expect.stringContaining('secret: none') },
    });

  const job = s.job({ transform: [{ use: 'hash', fields: ['email'], secret: 'none' }] });
  await succeed(s, job);
  expect(await column(s, "email = lower(hex(SHA256('person1@private.example')))")).toEqual([1]);
  expect((await s.cli(['bundle', job, '-o', 'orders.tgz'])).status).toBe(0);
});

test('`select` lets the key through only if the job names it, keeps it, hashes it or drops it', async () => {
  const s = await scenario();
  await seed(s, [{ _id: 'ann@private.example', v: 1, updateDate: at(0) }]);
  const select = { use: 'select', fields: ['v'] };
  const hash = { use: 'hash', fields: ['_id'], secret: 'pepper' };
  expect(await refusal(s, s.job({ transform: [select] }))).toMatch(
    /key _id would be copied.*put a `hash` step/,
  );
  expect(await refusal(s, s.job({ transform: [select], incremental: null }))).toContain('`hash` or `drop`');

  for (const transform of [
    [{ ...select, fields: ['_id', 'v'] }],
    [{ ...select, keepKey: true }],
    [hash, select],
    [{ use: 'drop', fields: ['_id'] }, select],
  ])
    expect((await s.cli(['check', s.job({ transform, incremental: null })])).status).toBe(0);
  const writer = { use: 'file', path: 'out.csv', url: undefined, database: undefined };
  await succeed(s, s.job({ transform: [select], writer }));
});

test('a second spelling that no sample shows fails the run before it is written', async () => {
  const s = await scenario();
  const contact = (_id: number, name: string) => ({
    _id,
    to: [{ [name]: 'abc' }],
    updateDate: at(_id * 3600),
  });
  await seed(s, [contact(0, 'email')]);
  const job = s.job({ transform: [mask({ fields: ['to.email'] })] });
  await succeed(s, job);
  await seed(s, [contact(1, 'E_mail'), ...range(250, 2).map((id) => contact(id, 'email'))]);

  expect(await s.run(job)).toMatchObject({
    status: 1,
    json: { error: expect.stringContaining('Hide to.E_mail too') },
  });

  expect(JSON.stringify(await s.sql('SELECT * FROM _tidemark_orders'))).not.toContain('abc');
});
