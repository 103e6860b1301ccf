import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { convertJob } from '../../../src/job/convert-datax.js';
import { testFolder } from '../../support/folder.js';
import { JOB } from '../files.js';
import { dataxText, fileReader, fileWriter, mongoReader, sqlReader, sqlWriter } from './jobs.js';

function convert(text: string, parameters = {}, output?: string) {
  const folder = testFolder();
  writeFileSync(join(folder, 'daily.json'), text);
  return convertJob(join(folder, 'daily.json'), parameters, output && join(folder, output));
}

test('variables stay, set or not, and each literal secret becomes one', async () => {
  const { text, notes, variables } = await convert(
    dataxText({
      content: [
        {
          reader: sqlReader(
            'mysql',
            { where: "day = '${day}' and n > $n" },
            { jdbcUrl: ['jdbc:mysql://${host}/a'], table: ['${tables}'] },
          ),
          writer: sqlWriter('mysql', { password: '${pw:-hunter3}' }),
        },
        {
          reader: mongoReader({ address: ['mongodb://etl:hunter4@db'], query: { password: 'a field' } }),
          writer: sqlWriter(
            'postgresql',
            { password: '' },
            { jdbcUrl: 'jdbc:postgresql://db/a?password=hunter5' },
          ),
        },
      ],
    }),
    { tables: 't[1-2]', n: '1' },
  );

  expect(parse(text)).toMatchObject({
    name: 'daily',
    nodes: {
      reader: {
        url: 'mysql://${host}/a?sslmode=prefer',
        where: "day = '${day}' and n > ${n}",
        tables: ['t1', 't2'],
      },
      'reader-2': { filter: { password: 'a field' } },
    },
  });
  expect(variables).toEqual([
    'host',
    'READER_PASSWORD',
    'day',
    'n',
    'WRITER_PASSWORD',
    'READER_2_URL',
    'WRITER_2_PASSWORD',
  ]);
  expect(notes.join('\n')).toMatch(
    /variable tables shapes the job.*\n.*line 9 is now the variable READER_PASSWORD/,
  );
  expect(text + notes.join()).not.toContain('hunter');
});

test.each(['hunter 2', '${PW:-hunter 2}'])('the password %s in a URL is not printed', async (password) => {
  const { text, variables } = await convert(
    dataxText({ reader: mongoReader({ address: [`mongodb://etl:${password}@db`] }) }),
  );

  expect(variables).toContain('READER_URL');
  expect(text).not.toContain('hunter');
});

test('in another folder it keeps its files and its state', async () => {
  const { text } = await convert(
    dataxText({ reader: fileReader({ path: ['in', '/data'] }), writer: fileWriter() }),
    {},
    'new/job.yaml',
  );

  expect(parse(text)).toMatchObject({
    reader: { path: ['../in', '/data'] },
    writer: { path: '../out/rows__data' },
    state: { path: '../state/sync.db' },
  });
});

test('refuses what would not run the same', async () => {
  await expect(convert(dataxText({ reader: mongoReader({ query: { '${field}': 1 } }) }))).rejects.toThrow(
    'query` needs the value',
  );
  await expect(convert(JOB)).rejects.toThrow('is no DataX job');
  await expect(convert(dataxText({ setting: { speed: { channel: 1 }, schedule: {} } }))).rejects.toThrow(
    '`job.setting.schedule` takes one of',
  );
  await expect(convert(dataxText({ reader: sqlReader('mysql', {}, { jdbcUrl: '${url}' }) }))).rejects.toThrow(
    'jdbcUrl` needs the value of its variable',
  );
});

test('in another folder it keeps its certificates', async () => {
  const reader = sqlReader('postgresql', {}, { jdbcUrl: 'jdbc:postgresql://db/a?sslrootcert=ca.pem' });
  const { text } = await convert(dataxText({ reader }), {}, 'new/job.yaml');
  expect(parse(text).reader.tls).toEqual({ ca: '../ca.pem' });
});

test('the plain hash of `dx_digest` needs no variable', async () => {
  const transformer = [{ name: 'dx_digest', parameter: { columnIndex: 0, paras: ['md5', 'toLowerCase'] } }];
  const { text, variables } = await convert(
    dataxText({ reader: fileReader(), writer: fileWriter(), transformer }),
  );
  expect(parse(text).transform).toContainEqual(expect.objectContaining({ use: 'hashText', secret: 'none' }));
  expect(variables).toEqual([]);
});
