import { createHash } from 'node:crypto';
import { z } from 'zod';
import { editor } from './editor.js';
import { withSubject } from './subject.js';

export const digest = editor(
  "Replaces a field's text with its digest in hex. Null counts as empty text.",
  withSubject({
    algorithm: z
      .string()
      .toLowerCase()
      .pipe(z.enum(['md5', 'sha1'], 'must be md5 or sha1'))
      .describe('md5 or sha1.'),
    case: z.enum(['lower', 'upper']).default('lower').describe('The case of the hex digits.'),
  }),
  (text, options) => {
    const hex = createHash(options.algorithm)
      .update(text ?? '')
      .digest('hex');
    return options.case === 'upper' ? hex.toUpperCase() : hex;
  },
);
