// Temporal keeps all that it is sent.
import { expect, test } from 'vitest';
import { write } from '../bundle/files.js';
import { temporalRig } from './rig.js';
import { seed } from '../support/steps.js';
import { STRICT } from '../web/served.js';
import { CARD, listedRejects, misfit } from '../engine/run/reject-steps.js';

const rig = temporalRig();

test("a worker's reject travels without its value, which a retry then stores", async () => {
  const s = await rig.scenario({ writer: STRICT });
  await seed(s, [misfit(7)]);
  await rig.worker();

  const { json } = await s.begin().done;

  expect(json.error).toContain('{"_id":7}: field amount: a value of type string does not fit UInt8');
  expect(await rig.history(s.database)).not.toContain(CARD);
  await s.sync('rejects retry');
  expect(await listedRejects(s, s.file)).toMatchObject([{ reason: expect.stringContaining(CARD) }]);
});

test('a job that hides its key is refused, unless it accepts that positions hold keys', async () => {
  const s = await rig.scenario({ transform: [{ use: 'script', file: './key.mjs' }] });
  write(s.folder, {
    'jobs/key.mjs': `export const key = ['_id']; export default (row) => ({ ...row, _id: row._id.length });`,
  });
  await seed(s, [misfit()]);
  await rig.worker();
  const run = async () => (await s.begin().done).json;

  expect(await run()).toMatchObject({
    errorKind: 'refused',
    error: expect.stringContaining('A step hides the key'),
  });
  expect(await rig.history(s.database)).toBe('');

  s.jobWith({ accept: ['temporal-hidden-values'] });
  expect(await run()).toMatchObject({ error: null, written: 1 });
});
