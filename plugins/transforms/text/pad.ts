import { z } from 'zod';
import { option } from '../../../src/plugin/index.js';
import { optional } from '../options.js';
import { editor, part, size } from './edits.js';
import { withSubject } from './field.js';

export const pad = editor(
  "Fills or cuts a field's text to one length.",
  withSubject({
    side: z.enum(['left', 'right']).describe('Where to fill. Longer text always loses its end.'),
    length: size.describe('The length, in UTF-16 units.'),
    text: option.name.describe('What to fill with. It is repeated.'),
    optional,
  }),
  (given, { side, length, text }) => {
    const old = given ?? '';
    return part(side === 'left' ? old.padStart(length, text) : old.padEnd(length, text), 0, length);
  },
);
