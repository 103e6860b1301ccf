import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parseParameters } from '../../../src/cli/flags/parameters.js';
import { loadJobHeader } from '../../../src/job/load.js';
import { fill } from '../../../src/job/variables.js';
import { testFolder } from '../../support/folder.js';
import { load, refusal } from '../files.js';
import { dataxText, mongoReader, sqlReader, sqlWriter, translated } from './jobs.js';

test('-p takes both forms', () => {
  expect(
    parseParameters([
      `-Da=1 -Db='x y'  -Dc="p \\"q\\""r -Dd=a#b&$c\\ * -De -Dfile.encoding=UTF-8`,
      'f=-Dg=1 2',
      '',
    ]),
  ).toEqual({
    a: '1',
    b: 'x y',
    c: 'p "q"r',
    d: 'a#b&$c *',
    e: '',
    'file.encoding': 'UTF-8',
    f: '-Dg=1 2',
  });
  expect(() => parseParameters([`-Da='hunter2`])).toThrow(/^A -p has a quote that is not closed.$/);
  expect(() => parseParameters(['-Da=2026-01-01 10:00'])).toThrow(/^A -p is not of the form NAME=value.$/);
});

test.each([
  ['{t: {$gte: $ts}}', '{t: {$gte: 5}}', []],
  ['{a: "$a", b: "$ab", c: "${a}b"}', '{a: "$ab}", b: "$ab", c: "$ab}b"}', ['ab']],
  ['{t: {"$date": "${date}T$ts:00"}}', '{t: {"$date": "2026-01-01T5:00"}}', []],
  [
    '{a: "${none}", b: "${blank}", c: "${none:-x}", d: "$${ts}"}',
    '{a: "${none}", b: "${blank}", c: "x", d: "${ts}"}',
    ['none', 'blank'],
  ],
  ['{a: "${FROM_ENV}", b: "$FROM_ENV"}', '{a: "env", b: "$FROM_ENV"}', ['FROM_ENV']],
])('fills %s', (query, filled, unset) => {
  vi.stubEnv('FROM_ENV', 'env');
  onTestFinished(() => void vi.unstubAllEnvs());
  const parameters = { ts: '5', a: '$ab}', date: '2026-01-01', blank: '' };

  const { data, findings = [] } = translated({ reader: mongoReader({ query }) }, parameters);

  expect(fill(data, { ...process.env, ...parameters }, [])).toMatchObject({ reader: { filter: filled } });
  expect(findings.map(({ message }) => /variable (\w+)/.exec(message)![1])).toEqual(unset);
});

test('variables stay in the definition, unless their value shapes the job', async () => {
  const text = dataxText({
    setting: { speed: { channel: 'N' } },
    reader: sqlReader(
      'postgresql',
      { password: '$pw', where: "day = '$day'" },
      { jdbcUrl: ['jdbc:postgresql://${Host}/${db}?ssl=true'], table: ['${tables}'] },
    ),
    writer: sqlWriter('mysql', { password: '${pw}' }, { table: ['T_${day}'] }),
  }).replace('"N"', '${n}');
  const parameters = { pw: 'hun"ter\\2', day: '7', Host: 'db:1', db: 'shop', n: '3' };

  const job = await load({ 'job.json': text }, { ...parameters, tables: 'A[1-2]' });

  expect(job.channels).toBe(3);
  expect(job.definition.data).toMatchObject({
    channels: '${n}',
    reader: {
      url: 'postgres://${Host}/${db}?sslmode=verify-full',
      password: '${pw}',
      where: "day = '${day}'",
      tables: ['a1', 'a2'],
    },
    writer: { password: '${pw}', table: 'T_${day}' },
  });
  expect(job.redact(`denied: ${parameters.pw}`)).toBe('denied: ***');
  expect(translated(text, { ...parameters, tables: 'A[1-2]' }).fixed).toEqual(['tables']);
});

test('an unset variable refuses the job where text cannot be meant, but not a look at its state', async () => {
  const text = dataxText({
    reader: sqlReader('mysql', { password: '${pw}', where: 'day = ${day}' }),
    writer: sqlWriter(
      'mysql',
      { password: undefined, preSql: ['delete from @table'] },
      { jdbcUrl: '${url}' },
    ),
  });

  const message = await refusal({ 'job.json': text }, { url: 'jdbc:mysql://db/a?password=hunter2' });

  expect(message).toMatch(/parameter.password` needs the variable pw/);
  expect(message).toMatch(/where` names the variable day.* preSql could delete rows/);
  expect(message).toMatch(/jdbcUrl` takes a secret from a variable/);
  expect(message).not.toContain('hunter2');
  const file = join(testFolder(), 'daily.json');
  writeFileSync(file, text);
  expect(await loadJobHeader(file)).toMatchObject({ name: 'daily' });
});
