import { expect, test } from 'vitest';
import { load, refusal } from '../files.js';

const READER = '{ use: generate, count: 1, columns: [{ name: a, value: 1 }] }';

test('all mistakes of a graph are found in one pass, each at its line', async () => {
  const message = await refusal(`nodes:
  source: ${READER}
  unused: ${READER}
  one: { use: drop, fields: [a], inputs: [source, two] }
  two: { use: drop, fields: [b], inputs: [one] }
  bare: { use: drop, fields: [email], inputs: [source] }
  hidden: { use: mask, fields: [email], inputs: [bare] }
  split: { use: route, routes: { big: { a: 1 } }, inputs: [hidden] }
  out: { use: stdout, inputs: [sorce, split, split.bug, bare.x, two, two] }
  after: { use: stdout, inputs: [out] }
  lost: { use: stdout }
`);

  expect(
    message
      .replace(/^.*job\.yaml/gm, '')
      .trim()
      .split('\n')
      .sort(),
  ).toEqual([
    ':10: `nodes.after.inputs` takes from `out`, which is a writer, and passes nothing on.',
    ':11: `nodes.lost.use` names no reader; stdout is a writer, and needs `inputs`.',
    ':3: `nodes.unused` leads to no writer; name it in the `inputs` of another node, or remove it.',
    ':4: `nodes.one.inputs` makes a cycle: one -> two -> one.',
    ':7: `nodes.hidden` needs the field email, which `bare` does not deliver.',
    ':9: `nodes.out.inputs` takes from `bare.x`, but bare has only one output.',
    ':9: `nodes.out.inputs` takes from `sorce`, which is no node; did you mean `source`?',
    ':9: `nodes.out.inputs` takes from `split.bug`, which is no output; did you mean `split.big`?',
    ':9: `nodes.out.inputs` takes from `split`, which has several outputs; choose from split.big, split.otherwise.',
    ':9: `nodes.out.inputs` takes from `two` twice.',
  ]);
});

test.each([
  ['nodes: [{ name: a, use: stdout }]', 'must be a set of named nodes'],
  ['nodes: {}', '`nodes` must not be empty'],
  ['nodes: { a: null }', '`nodes.a` must be a set of keys and values'],
  [`nodes: { a/b: ${READER} }`, 'must be named with letters'],
  [`reader: ${READER}\nnodes: { a: ${READER} }`, '`reader` cannot stand beside `nodes`'],
  [
    `nodes: { a: ${READER}, z: { use: stdout, inputs: a } }\nstreams: { x: { nodes: { a: null, b: ${READER}, z: { inputs: b } } } }`,
    "must not add or remove the job's readers",
  ],
  [`reader: ${READER}`, '`writer` is missing'],
  [
    `reader: ${READER}\ntransform: [{ use: stdout }]\nwriter: { use: stdout }`,
    'names no transform; stdout is a writer',
  ],
  [
    `nodes:\n${Array.from({ length: 1001 }, (_, n) => `  n${n}: { use: stdout }`).join('\n')}`,
    'more than 1000',
  ],
])('%.50s is refused', async (text, expected) => {
  expect(await refusal(text)).toContain(expected);
});

test("the job's settings are each reader's default, and `streams` can set a node's", async () => {
  const job = await load(`
incremental: { cursor: a }
nodes:
  eu: ${READER}
  us: { use: generate, count: 1, columns: [{ name: a, value: 1 }], incremental: null, errorLimit: { records: 2 } }
  out: { use: stdout, inputs: [eu, us] }
streams:
  eu/late: { nodes: { eu: { incremental: { cursor: b } } } }
`);

  expect(await job.pipeline('eu/orders')).toMatchObject({ stream: 'orders', incremental: { cursor: 'a' } });
  expect(await job.pipeline('eu/late')).toMatchObject({ incremental: { cursor: 'b' } });
  expect(await job.pipeline('us/late')).toMatchObject({
    incremental: undefined,
    errorLimit: { records: 2 },
    flow: [{ name: 'out', inputs: ['us'], manyReaders: true }],
  });
});
