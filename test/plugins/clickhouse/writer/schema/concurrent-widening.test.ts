// Two processes widen one column, and the ALTER of one arrives after the other has made a whole run.
import { Decimal128, Long } from 'bson';
import { expect, test } from 'vitest';
import { on, QUICK } from '../../../../state/copy/hosts.js';
import { hold } from '../../../../support/clickhouse-faults.js';
import { scenario, waitFor } from '../../../../support/index.js';
import { column, dated, type Scenario, seed, succeed } from '../../../../support/steps.js';

const BIG = Long.fromString('9007199254740993');
const FINE = Decimal128.fromString('0.1234567890123456789012345');

const withValue = (id: number, v: unknown) => ({ ...dated([id])[0], v });

/** Returns a function that starts a run, and holds back its first request that matches `pattern`. */
async function delayer(s: Scenario) {
  const proxy = await s.proxyClickHouse();
  return async (pattern: RegExp, ...args: string[]) => {
    const held = hold();
    let isHeld = false;
    proxy.on(({ query }) => !isHeld && pattern.test(query) && (isHeld = true) && held);
    const run = s.start(['run', '--json', ...args]);
    await waitFor('the request', () => isHeld);
    return { run, release: held.release };
  };
}

test.each([
  ['a Float64 after a decimal', [1], 0.5, FINE, /MODIFY COLUMN/],
  ['a Float64 after an integer beyond 2^53', [1], 0.5, BIG, /MODIFY COLUMN/],
  ['the note of a large integer after a Float64', [1], BIG, 0.5, /COMMENT COLUMN `v`/],
  ['text on the way to a decimal after NaN', [0.5], BIG, NaN, /MODIFY COLUMN/],
  ['a decimal after a finer one', [0.5], BIG, FINE, /MODIFY COLUMN `v` Nullable\(Decimal/],
  ['a second widening after two others', [1, 0.5], BIG, FINE, /MODIFY COLUMN `v` Nullable\(Decimal/],
  ['a Float64 that is planned but not yet sent', [1], 0.5, FINE, /^SELECT create_table_query/],
])('two jobs that share a table lose no digit: %s', async (_, first, late, early, pattern) => {
  const s = await scenario();
  const startDelayed = await delayer(s);
  const [slow, quick] = ['slow', 'quick'].map((name) =>
    s.job(
      { audit: false, reader: { collection: name }, writer: { table: 'all', source: name } },
      `${name}.yaml`,
    ),
  );
  for (const [id, v] of first.entries()) {
    await seed(s, [withValue(id, v)], 'slow');
    await succeed(s, slow!);
  }
  await seed(s, [withValue(10, 1)], 'quick');
  await succeed(s, quick!);
  await seed(s, [withValue(11, late)], 'slow');
  await seed(s, [withValue(12, early)], 'quick');

  const { run, release } = await startDelayed(pattern, slow!);
  await succeed(s, quick!);
  release();

  expect((await run.done).json).toMatchObject({ status: 'succeeded', retries: 0 });
  // Beside NaN, the large integer has no column that holds both.
  const stored = await column(s, "ifNull(toString(v), JSONExtractRaw(_extra, 'v'))", 'all');
  expect(stored.slice(-2)).toEqual([
    expect.stringMatching(Number.isNaN(early) ? String(late) : `^${String(late)}$`),
    String(early).replace('NaN', 'nan'),
  ]);
  for (const job of [slow!, quick!]) expect((await s.cli(['verify', job])).status).toBe(0);
});

test('the ALTER of a host that has lost the job changes no value of the host that took over', async () => {
  const s = await scenario();
  const startDelayed = await delayer(s);
  const job = s.job({ audit: false, state: QUICK });
  await seed(s, [withValue(0, 1)]);
  await succeed(s, job, ...on(s, 'a'));
  await seed(s, [withValue(1, 0.5)]);

  const { run, release } = await startDelayed(/MODIFY COLUMN/, job, ...on(s, 'a'));
  run.signal('SIGSTOP');
  await seed(s, [withValue(2, FINE), withValue(3, 1)]);
  await succeed(s, job, '--wait', ...on(s, 'b'));
  release();
  run.signal('SIGCONT');
  await run.done;

  expect(await column(s, 'toString(v)')).toEqual(['1', '0.5', FINE.toString(), '1']);
});

test('the table keeps two constraints however often it is widened, and a field cannot pose as one', async () => {
  const s = await scenario();
  const job = s.job({ writer: { table: 'orders' } });
  for (const [id, v] of [1, 0.5, BIG].entries()) {
    await seed(s, [{ ...withValue(id, v), 'CONSTRAINT _tidemark_types_0 ASSUME 1': 1 }]);
    expect(await succeed(s, job)).toMatchObject({ warnings: [] });
  }

  const [{ statement }] = await s.sql('SHOW CREATE TABLE orders');
  expect(statement.match(/^ +CONSTRAINT/gm)).toHaveLength(2);
  const query = `SELECT toString(v) AS v FROM orders FINAL WHERE _id > 0 ORDER BY _id
    SETTINGS convert_query_to_cnf = 1, optimize_using_constraints = 1, optimize_substitute_columns = 1`;
  expect(await s.sql(query)).toEqual([{ v: '0.5' }, { v: BIG.toString() }]);
});

test('a login that may not change constraints still widens, and `check` names the grant that it lacks', async () => {
  const user = (grant: string) => ({ password: 'secret', grants: [`SELECT, INSERT, ${grant} ON *.*`] });
  const users = { columns: user('ALTER COLUMN'), both: user('ALTER COLUMN, ALTER CONSTRAINT') };
  const s = await scenario({ clickhouse: { users } });
  const jobOf = (username?: string) =>
    s.job({ writer: { table: 'orders', ...(username && { username, password: 'secret' }) } });
  const check = async (username: string) => (await s.cli(['check', jobOf(username), '--json'])).stdout;
  const definition = async () => (await s.sql('SHOW CREATE TABLE orders'))[0].statement;
  await seed(s, [withValue(0, 1)]);
  await succeed(s, jobOf());

  await seed(s, [withValue(1, 0.5)]);
  await succeed(s, jobOf('columns'));
  expect(await column(s, 'v')).toEqual([1, 0.5]);
  expect(await definition()).not.toContain('CONSTRAINT');
  expect(await check('columns')).toContain('GRANT ALTER CONSTRAINT');

  await seed(s, [withValue(2, NaN)]);
  await succeed(s, jobOf('both'));
  expect(await definition()).toContain('CONSTRAINT');
  expect(await check('both')).not.toContain('ALTER CONSTRAINT');
});
