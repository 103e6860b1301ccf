import { expect, onTestFinished, test, vi } from 'vitest';
import { referencesIn, soleReference } from '../../src/job/variables.js';
import { JOB, load, refusal, settings } from './files.js';

test.each([
  ['${T}', { T: 'a' }, 'a'],
  ['x_${T}_${T}', { T: 'a' }, 'x_a_a'],
  ['${T:-b}', {}, 'b'],
  ['${T:-b}', { T: '' }, 'b'],
  ['$${T}', { T: 'a' }, '${T}'],
  ['$gte', { gte: 'a' }, '$gte'],
  ['${T}', { T: 'a\nchannels: 9 # "${U}" $&', U: 'b' }, 'a\nchannels: 9 # "${U}" $&'],
])('%s with %j is %j', async (text, variables, table) => {
  expect((await settings(`${JOB}  table: ${text}\n`, variables)).writer.table).toBe(table);
});

test('a parameter wins over the environment, and either fills numbers and flags', async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('TASKS', '3').stubEnv('VIEW', 'true');
  const job = await settings(`${JOB}  view: \${VIEW}\nchannels: \${TASKS}\n`, { TASKS: '5' });
  expect(job).toMatchObject({ channels: 5, writer: { view: true } });
});

test('an unset variable is one mistake, named with its line', async () => {
  const message = await refusal(`${JOB}channels: \${NOT_SET}\n`);
  expect(message).toContain(':10: `channels` needs the variable NOT_SET');
  expect(message).not.toContain('\n');
});

test('a malformed reference is refused', async () => {
  expect(await refusal(`${JOB}  table: \${a b}\n`)).toContain('write $${ for a literal one');
});

test('what travels to a task holds the variable and not its value', async () => {
  const job = await load(`${JOB}  password: \${SECRET}\n`, { SECRET: 'hunter2' });
  expect(job.nodes[1].spec.settings.password).toBe('${SECRET}');
});

test('only what is filled counts as a variable: no escape, no key, and nothing within a default', async () => {
  expect(referencesIn({ '${KEY}': ['$${ESCAPED} $$${TOO}', '${A:-${INNER}}', { b: 'x${B}' }] })).toEqual([
    { name: 'A', fallback: '${INNER' },
    { name: 'B', fallback: undefined },
  ]);
  const { redact } = await load(`${JOB}  table: \${ONE_TOKEN}$\${OTHER_TOKEN}\n`, {
    ONE_TOKEN: 'used',
    OTHER_TOKEN: 'idle',
  });
  expect(redact('used and idle')).toBe('*** and idle');
});

test.each([
  ['${A}', { name: 'A', isBare: false }],
  ['$A', { name: 'A', isBare: true }],
  ['${A:-b}', undefined],
  ['$${A}', undefined],
  ['x${A}', undefined],
  ['${A}${B}', undefined],
])('tells whether a text is one reference (%#)', (text, expected) => {
  expect(soleReference(text)).toEqual(expected && expect.objectContaining(expected));
});
