import { z } from 'zod';
import type { TransformPlugin } from '../../src/plugin/index.js';
import { comparisonsOf } from '../common/read/comparisons.js';
import { compileCondition, conditionOption } from './query/condition.js';
import { needsOf } from './query/needs.js';
import { keeping } from './rows.js';
import { reading } from './shapes.js';

const options = z.strictObject({
  where: conditionOption.describe('A MongoDB query: Extended JSON, or text in shell syntax.'),
});

export const filter: TransformPlugin<z.output<typeof options>> = {
  kind: 'transform',
  description: 'Keeps the documents that match a condition.',
  options,
  needs: ({ where }) => needsOf(compileCondition(where).uses),
  create: ({ where }) => ({
    comparisons: comparisonsOf(where),
    describe: (input) => input,
    reads: (wanted) => reading(wanted, compileCondition(where).paths),
    open: (input) => keeping(compileCondition(where, input).test),
  }),
};
