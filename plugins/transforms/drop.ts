import { z } from 'zod';
import type { TransformPlugin } from '../../src/plugin/index.js';
import { updater } from './bson/paths.js';
import { optional, paths } from './options.js';
import { editStep } from './rows.js';
import { keyFieldAt, needUnlessOptional, withField, withoutKey } from './shapes.js';

const options = z.strictObject({ fields: paths.describe('The fields to remove.'), optional });

export const drop: TransformPlugin<z.output<typeof options>> = {
  kind: 'transform',
  description: 'Removes fields.',
  options,
  needs: needUnlessOptional,
  create: ({ fields, optional: isOptional }) => ({
    describe(input) {
      const shape = fields.reduce((each, field) => withField(each, field, 'absent'), input);
      return fields.some((field) => keyFieldAt(input, field)) ? withoutKey(shape) : shape;
    },
    reads: (wanted) => wanted,
    hides: () => ({ paths: fields, method: 'drop', optional: isOptional }),
    inertOptions: ['optional'],
    open(input) {
      // Later items go first, since removing one moves those after it.
      const ordered = fields.toSorted((a, b) => b.length - a.length || (a < b ? 1 : -1));
      const removeAll = updater(ordered, () => undefined);
      return editStep(input, removeAll);
    },
  }),
};
