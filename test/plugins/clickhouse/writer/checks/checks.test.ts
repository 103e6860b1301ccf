import { expect, test } from 'vitest';
import { direct } from '../../direct.js';

const SAMPLE = [{ _id: 1, status: 'paid', n: 300 }];
const COLUMNS = 'status String, n Int32, _version UInt64';
const GOOD = 'ReplacingMergeTree(_version) ORDER BY _id';

const UPDATES = { request: { isIncremental: true } };

interface Case {
  columns?: string;
  engine?: string;
  then?: string;
  options?: Record<string, unknown>;
}

test('a well-made table, and one that Tidemark would make, have no findings', async () => {
  const { create, findings } = await direct();
  expect(await findings(SAMPLE)).toEqual([]);
  await create(COLUMNS, GOOD);
  expect(await findings(SAMPLE)).toEqual([]);
});

test('a full copy into a plain MergeTree has only the hazard of a resend, which the engine judges', async () => {
  const { create, inspect } = await direct();
  await create(COLUMNS);
  const { destination } = await inspect(SAMPLE);
  expect(destination).toMatchObject({ findings: [], resendHazard: expect.stringContaining('MergeTree') });
});

// prettier-ignore
test.each<[rule: string, level: string, words: string, Case]>([
  ['table-duplicates', 'fatal', 'adds a duplicate row', { engine: 'MergeTree ORDER BY _id', options: UPDATES }],
  ['table-key-changes', 'fatal', 'ordered by status', { engine: 'ReplacingMergeTree(_version) ORDER BY (status, _id)', options: UPDATES }],
  ['table-key-changes', 'fatal', 'partitioned by status', { engine: `${GOOD} PARTITION BY status`, options: UPDATES }],
  ['table-key-changes', 'fatal', 'partitioned by status', { columns: `${COLUMNS}, initial String MATERIALIZED left(status, 1)`, engine: `${GOOD} PARTITION BY initial`, options: UPDATES }],
  ['table-key', 'fatal', 'become one row', { engine: 'ReplacingMergeTree(_version) ORDER BY tuple()  SETTINGS allow_suspicious_primary_key = 1' }],
  ['table-version', 'fatal', 'older state wins', { engine: 'ReplacingMergeTree(n) ORDER BY _id', options: UPDATES }],
  ['materialized-view', 'fatal', 'twice', { then: 'CREATE MATERIALIZED VIEW sums ENGINE = Memory AS SELECT sum(n) AS n FROM t', options: UPDATES }],
  ['field-absent', 'warning', 'field staus', { columns: `${COLUMNS}, staus String` }],
  ['field-unmatched', 'warning', 'no column for n', { columns: 'status String, _version UInt64' }],
  ['value-misfit', 'warning', 'field n. In one, a value of type number does not fit UInt8', { columns: COLUMNS.replace('Int32', 'UInt8') }],
  ['column-differs', 'warning', 'it is Int32', { options: { overrides: { n: 'Int64' } } }],
  ['column-type', 'fatal', 'column u of', { columns: `${COLUMNS}, u AggregateFunction(uniq, String)` }],
  ['column-type', 'fatal', 'Point is not a type', { columns: `${COLUMNS}, p Array(Point)` }],
  ['column-type', 'fatal', 'typed path a.b', { columns: `${COLUMNS}, j JSON(max_dynamic_paths = 8, a.b UInt8)` }],
  ['column-type', 'fatal', 'typed path p', { columns: `${COLUMNS}, j Array(JSON(p Decimal(9, 2)))` }],
  ['column-type', 'fatal', 'SKIP in', { columns: `${COLUMNS}, j JSON(SKIP a)` }],
  ['column-type', 'fatal', 'SKIP in', { columns: `${COLUMNS}, j JSON(SKIP REGEXP '^a')` }],
  ['own-column-type', 'fatal', '_version', { columns: COLUMNS.replace('UInt64', 'UInt32') }],
  ['column-missing', 'fatal', 'column staus', { options: { columns: { staus: 'String' } } }],
  ['column-computed', 'fatal', 'ALIAS', { columns: `${COLUMNS}, m Int32 ALIAS n`, options: { columns: { m: 'Int32' } } }],
  ['table-shared', 'fatal', '_source', { options: { source: 'eu' } }],
  ['table-engine', 'fatal', 'View', { then: 'CREATE VIEW v AS SELECT * FROM t', options: { table: 'v' } }],
  ['view-name', 'fatal', 'exists', { then: 'CREATE VIEW v AS SELECT 1', options: { view: 'v' } }],
])('%s is a %s that says "%s"', async (rule, level, words, { columns = COLUMNS, engine = GOOD, then, options }) => {
  const { create, findings, sql } = await direct();
  await create(columns, engine);
  if (then) await sql(then);

  expect(await findings(SAMPLE, options)).toContainEqual({
    rule,
    level,
    message: expect.stringContaining(words),
    fix: expect.stringMatching(/\w/),
  });
});

test('an unsupported column is no obstacle when `columns` leaves it out', async () => {
  const { create, load, rows } = await direct();
  await create('n Int32, p Point');
  await load(SAMPLE, { columns: { n: null } });
  expect(await rows('n')).toEqual([{ n: 300 }]);
});

test('a refreshable view that reads with FINAL counts an updated document once, and is no finding', async () => {
  const { findings, load, sql } = await direct();
  await load(SAMPLE);
  await sql(`CREATE MATERIALIZED VIEW totals REFRESH EVERY 1 MINUTE ENGINE = MergeTree ORDER BY tuple()
    AS SELECT status, sum(n) AS n FROM t FINAL GROUP BY status`);
  await load([{ ...SAMPLE[0], n: 5 }]);
  await sql('SYSTEM WAIT VIEW totals');
  await sql('SYSTEM REFRESH VIEW totals');
  await sql('SYSTEM WAIT VIEW totals');

  expect(await sql('SELECT * FROM totals')).toEqual([{ status: 'paid', n: 5 }]);
  expect(await findings(SAMPLE)).toEqual([]);
});
