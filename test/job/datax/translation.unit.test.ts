import { expect, test } from 'vitest';
import { load } from '../files.js';
import {
  dataxText,
  fileReader,
  fileWriter,
  mongoReader,
  mongoWriter,
  type Parts,
  sqlReader,
  sqlWriter,
  streamReader,
  streamWriter,
  translated,
} from './jobs.js';

const dx = (name: string, columnIndex: number, ...paras: unknown[]) => ({
  name,
  parameter: { columnIndex, paras },
});
const perChannel = (speed: object) => ({ transport: { channel: { speed } } });

const CASES: Record<string, [Parts, object]> = {
  "DataX's defaults": [
    {},
    {
      errorLimit: { ratio: 1 },
      allowResend: true,
      writer: {
        use: 'stdout',
        delimiter: '\t',
        nullText: 'null',
        timezone: 'Etc/GMT-8',
        formats: { timestamp: 'yyyy-MM-dd HH:mm:ss[.S]' },
      },
    },
  ],
  'common, errorLimit and dryRun': [
    {
      common: { column: { timeZone: 'GMT-03:00', dateFormat: 'dd/MM/yyyy' } },
      setting: { errorLimit: { record: '3', percentage: 0.5 }, dryRun: 'true' },
    },
    {
      errorLimit: { records: '3' },
      dryRun: 'true',
      writer: { timezone: 'Etc/GMT+3', formats: { date: 'dd/MM/yyyy' } },
    },
  ],
  'a limit for the job alone': [
    { setting: { speed: { channel: 3, byte: 900, record: -1 } } },
    { channels: 3, speed: { bytes: 900 }, reader: { count: 6 } },
  ],
  'limits that decide the channels': [
    {
      setting: { speed: { channel: 9, byte: 900, record: 50 } },
      core: perChannel({ byte: 200, record: 20 }),
    },
    { channels: 2, speed: { bytes: 400, records: 40 }, reader: { count: 4 } },
  ],
  'a limit for each channel': [
    { setting: { speed: { channel: '3' } }, core: perChannel({ record: 20 }) },
    { speed: { records: 60 } },
  ],
  'MongoDB to ClickHouse, with no step': [
    {
      reader: mongoReader({
        userName: 'u',
        userPassword: 'p',
        query: '{n: {$gt: 9007199254740993}, s: "12345678901234567"}',
      }),
      writer: sqlWriter(
        'clickhouse',
        { password: '', preSql: ['', 'truncate table @table;'] },
        { jdbcUrl: ['jdbc:clickhouse://ch:8443/?ssl=true'] },
      ),
    },
    {
      reader: {
        url: 'mongodb://db:27017/?authSource=shop',
        filter: `{n: {$gt: NumberLong('9007199254740993')}, s: "12345678901234567"}`,
      },
      transform: undefined,
      writer: {
        url: 'https://ch:8443/',
        columns: { id: { from: '_id' }, name: { from: 'a.b' } },
        preSql: ['truncate table orders'],
      },
    },
  ],
  'a joined array, and the transformers': [
    {
      reader: mongoReader({ column: [{ name: 'a', type: 'array', splitter: ' ' }, { name: 'a' }] }),
      transformer: [
        dx('dx_substr', 0, '1', 2),
        dx('dx_pad', 1, 'L', '5', ' '),
        dx('dx_replace', 0, '1', '2', ''),
        dx('dx_digest', 1, 'MD5', 'toUpperCase'),
        dx('dx_filter', 1, 'NOT LIKE', 'a.*'),
      ],
    },
    {
      transform: [
        {
          use: 'select',
          fields: [
            { name: 'a', from: 'a', join: ' ' },
            { name: 'a_2', from: 'a' },
          ],
        },
        { use: 'substring', index: 0, start: '1', length: 2, formats: { timestamp: 'yyyy-MM-dd HH:mm:ss' } },
        { use: 'pad', side: 'left', text: ' ' },
        { use: 'splice', text: '' },
        { use: 'hashText', algorithm: 'md5', case: 'upper' },
        { use: 'filterOut', operator: 'not like', value: 'a.*' },
      ],
    },
  ],
  "MySQL's names, expressions and URLs": [
    {
      reader: sqlReader(
        'mysql',
        {
          column: [
            '`a``b`',
            'id, id',
            '1',
            "'x,y'",
            'null',
            'if(a, 1, 2) AS `n`',
            'count(*) c',
            'case when a then b end',
          ],
          where: 'a > 1; ',
          splitPk: '',
        },
        {
          jdbcUrl: [
            'jdbc:mysql://a:1,b:2/shop?useSSL=true&requireSSL=true&serverTimezone=GMT+9&characterEncoding=utf8&sessionVariables=a=1',
          ],
          table: ['t_[08-10],`u`'],
        },
      ),
    },
    {
      reader: {
        url: ['mysql://a:1/shop?sslmode=require', 'mysql://b:2/shop?sslmode=require'],
        timezone: 'Etc/GMT-9',
        session: ['SET a=1'],
        tables: ['t_08', 't_09', 't_10', 'u'],
        where: 'a > 1',
        columns: [
          'a`b',
          'id',
          { name: 'id_2', sql: 'id' },
          { name: 'column4', sql: '1' },
          { sql: "'x,y'" },
          { sql: 'null' },
          { name: 'n', sql: 'if(a, 1, 2)' },
          { name: 'c', sql: 'count(*)' },
          { sql: 'case when a then b end' },
        ],
      },
    },
  ],
  "PostgreSQL's folding": [
    {
      reader: sqlReader(
        'postgresql',
        { column: ['ID', '"Name"'], splitPk: 'ID' },
        { table: ['Sales."Orders"'] },
      ),
      writer: sqlWriter(
        'postgresql',
        { column: ['*'] },
        { jdbcUrl: 'jdbc:postgresql://db/Copy?currentSchema=dw', table: ['ORDERS'] },
      ),
    },
    {
      reader: {
        table: 'sales.Orders',
        columns: ['id', 'Name'],
        splitBy: 'id',
        session: ["SET TIME ZONE 'Etc/GMT-8'"],
      },
      writer: {
        url: 'postgres://db/Copy?sslmode=prefer',
        table: 'dw.orders',
        byPosition: true,
        mode: 'insert',
      },
    },
  ],
  'a join in place of a table': [
    {
      reader: sqlReader('mysql', { where: 'x' }, { table: ['a join b using (i, j)'] }),
      writer: sqlWriter('mysql', { writeMode: 'update' }),
    },
    { reader: { query: 'SELECT id, name FROM a join b using (i, j) WHERE (x)' }, writer: { mode: 'upsert' } },
  ],
  'tables that pair up, and a second entry': [
    {
      content: [
        {
          reader: sqlReader('mysql', {}, { table: ['t[0-1]'] }),
          writer: sqlWriter('mysql', {}, { table: ['u0', 'other.u1'] }),
        },
        {
          reader: sqlReader('mysql', {}, { table: [], querySql: ['select 1;', 'select 2'] }),
          writer: fileWriter({ writeMode: 'append' }),
        },
      ],
    },
    {
      nodes: {
        reader: { table: 't0' },
        writer: { table: 'u0', inputs: ['reader'] },
        'reader-2': { table: 't1' },
        'writer-2': { database: 'other', table: 'u1', inputs: ['reader-2'] },
        'reader-3': { query: 'select 1' },
        'writer-3': { path: 'out/rows__{reader}_data_{time}', inputs: ['reader-3', 'reader-4'] },
      },
    },
  ],
  'a file into MongoDB': [
    {
      reader: fileReader({
        skipHeader: 'true',
        fieldDelimiter: '\t',
        nullFormat: '',
        column: [
          { index: 1, type: 'Date', format: 'yyyyMMdd' },
          { value: 'a b', type: 'string' },
        ],
      }),
      writer: mongoWriter({
        column: [
          { name: 'at', type: 'date' },
          { name: 'tags', type: 'Array', splitter: '\\s+', itemtype: 'int' },
        ],
        writeMode: { isReplace: 'true', replaceKey: 'at' },
        preSql: { type: 'remove', item: [{ name: 'n', condition: '$gt', value: 5 }] },
      }),
    },
    {
      reader: {
        header: false,
        skipLines: 1,
        delimiter: '\t',
        nullText: '',
        columns: [{ index: 1, type: 'timestamp', format: 'yyyyMMdd' }, { value: 'a b' }],
      },
      writer: {
        mode: 'upsert',
        key: 'at',
        clear: { n: { $gt: 5 } },
        fields: [{ type: 'timestamp' }, { type: 'array', split: { regex: '\\s+' }, items: 'int32' }],
      },
    },
  ],
  'objects and single values for lists': [
    {
      content: {
        reader: streamReader({ column: [{ random: '1, 9', type: 'long' }] }),
        writer: sqlWriter('clickhouse', {
          column: '*',
          connection: { jdbcUrl: 'jdbc:clickhouse://ch/a', table: 't', postSql: 'select 1' },
        }),
      },
    },
    {
      reader: { columns: [{ random: ['1', '9'] }] },
      writer: { url: 'http://ch:8123/a', table: 't', postSql: ['select 1'] },
    },
  ],
  'the added blocks': [
    {
      reader: mongoReader(),
      writer: streamWriter({ print: false }),
      setting: { incremental: { cursor: 'at' }, schedule: { every: '5m' } },
    },
    {
      incremental: { cursor: 'at' },
      schedule: { every: '5m' },
      allowResend: undefined,
      writer: { quiet: true },
    },
  ],
};

test.each(Object.entries(CASES))('%s', async (_, [parts, native]) => {
  const job = await load({ 'job.json': dataxText(parts) });

  expect({ transform: undefined, allowResend: undefined, ...job.definition.data }).toMatchObject(native);
  expect(job.findings).toEqual([]);
});

test('several tables get a file each', () => {
  const { data } = translated({
    reader: sqlReader('mysql', {}, { table: ['t_[0-1]'] }),
    writer: fileWriter(),
  });
  expect(data.writer).toMatchObject({ path: 'out/rows__{stream}' });
});

test.each([
  [{}, false],
  [{ incremental: { cursor: 'updateDate' }, deletes: { field: 'gone' } }, false],
  [{ deletes: { hard: 'mirror' } }, undefined],
  [{ audit: { every: '1h' } }, { every: 3_600_000, budget: 0.05 }],
])('with the setting %j, the audit is %j', async (setting, audit) => {
  const job = await load({ 'job.json': dataxText({ setting }) });
  expect([job.pipelines[0]!.audit, job.findings]).toEqual([audit, []]);
});
