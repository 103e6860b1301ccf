import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../../../src/index.js';
import { scenario } from '../../support/index.js';
import { at, dated, ids, refusal, seed, succeed } from '../../support/steps.js';

const A_AND_B = ['--stream', 'a', '--stream', 'b'];
const namesIn = (result: { streams: { stream: string }[] }) => result.streams.map(({ stream }) => stream);

async function threeStreams() {
  const s = await scenario();
  for (const name of ['a', 'b', 'c']) await seed(s, dated([1]), name);
  return { s, job: s.job({ reader: { collections: ['*'] } }) };
}

test('each --stream counts, in every command that takes it', async () => {
  const { s, job } = await threeStreams();
  expect(namesIn(await succeed(s, job, ...A_AND_B))).toEqual(['a', 'b']);
  expect([await ids(s, 'a'), await ids(s, 'b')]).toEqual([[1], [1]]);
  await succeed(s, job, '--stream', 'c');
  await succeed(s, job, '--stream', 'a');

  const history = await s.cli(['runs', job, ...A_AND_B, '--json']);
  expect(history.json.runs.map(namesIn)).toEqual([['a'], ['a', 'b']]);

  writeFileSync(join(s.folder, 'all.json'), (await s.cli(['state', 'export', job])).stdout);
  for (const command of [
    ['plan', job],
    ['verify', job],
    ['rejects', 'retry', job],
    ['state', 'show'],
    ['state', 'export', job],
    ['state', 'set', job, at(0).toISOString()],
    ['state', 'reset', job, '--yes'],
    ['state', 'import', job, 'all.json'],
  ]) {
    const { status, json } = await s.cli([...command, ...A_AND_B, '--json']);
    expect([status, namesIn(json)], command.join(' ')).toEqual([0, ['a', 'b']]);
  }
});

test('an unknown stream among known ones is refused', async () => {
  const { s, job } = await threeStreams();
  const streams = ['--stream', 'nowhere', '--stream', 'a'];
  expect(await refusal(s, job, ...streams)).toContain('no stream named nowhere');

  await succeed(s, job);
  writeFileSync(join(s.folder, 'all.json'), (await s.cli(['state', 'export', job])).stdout);
  for (const command of [
    ['check', job],
    ['runs', job],
    ['rejects', 'list', job],
    ['state', 'show'],
    ['state', 'set', 'orders', at(0).toISOString()],
    ['state', 'reset', job, '--yes'],
    ['state', 'import', job, 'all.json'],
  ]) {
    const { status, stdout } = await s.cli([...command, ...streams, '--json']);
    expect([status, stdout], command.join(' ')).toEqual([2, expect.stringContaining('named nowhere')]);
  }
});

test('without a job, the streams may belong to different jobs', async () => {
  const { s } = await threeStreams();
  for (const name of ['a', 'b', 'c'])
    await succeed(s, s.job({ reader: { collection: name } }, `jobs/${name}.yaml`));

  const { jsonLines } = await s.cli(['state', 'show', ...A_AND_B, '--json']);
  expect(jsonLines.map(namesIn)).toEqual([['a'], ['b']]);
});

test('the library takes one stream or a list, but no empty list', async () => {
  const { s, job } = await threeStreams();
  const parameters = s.env as Record<string, string>;

  expect(namesIn(await run(job, { parameters, stream: 'c' }))).toEqual(['c']);
  expect(namesIn(await run(job, { parameters, stream: ['a', 'b'] }))).toEqual(['a', 'b']);
  expect(await run(job, { parameters, stream: [] })).toMatchObject({ errorKind: 'refused' });
});

test('a second value for a flag or a variable is a usage error that quotes neither', async () => {
  const { s, job } = await threeStreams();
  for (const [args, message] of [
    [['run', job, '--state', 'first-value', '--state=second-value'], "'--state <file>' is given more than"],
    [['run', job, '--api-key', 'first-value', '--api-key', 'second-value'], "'--api-key <key>' is given"],
    [['state', 'export', job, '-o', 'first-value', '--output', 'second-value'], "--output <file>' is given"],
    [['run', job, '-p', 'KEY=first-value', '-p', 'KEY=second-value'], 'gives KEY two different values'],
    [['run', job, '--params', '-DKEY=first-value', '-p', 'KEY=second-value'], 'gives KEY two different'],
    [['plan', job, 'second-value'], 'too many arguments'],
  ] as const) {
    const { status, stdout, stderr } = await s.cli([...args, '--json']);
    expect([status, stdout]).toEqual([2, expect.stringContaining(message)]);
    expect(stdout + stderr).not.toMatch(/first-value|second-value/);
  }
  expect(existsSync(join(s.folder, 'state'))).toBe(false);

  await succeed(s, job, '--json', '--error-limit', '1', '--error-limit', '1', '-p', 'A=1', '-p', 'A=1');
});
