import { createHash } from 'node:crypto';
import { z } from 'zod';
import { editor } from './editor.js';
import { withSubject } from './subject.js';

export const hashText = editor(
  "Hashes a field's text as DataX does, null included. For a new job, use `hash`.",
  withSubject({
    algorithm: z.enum(['md5', 'sha1']).describe('The hash function.'),
    case: z.enum(['lower', 'upper']).default('lower').describe('The case of the hex digits.'),
  }),
  (text, options) => {
    const hex = createHash(options.algorithm)
      .update(text ?? '')
      .digest('hex');
    return options.case === 'upper' ? hex.toUpperCase() : hex;
  },
);
