import { createHash } from 'node:crypto';
import { z } from 'zod';
import { NO_SECRET } from '../../../src/plugin/index.js';
import { optional } from '../options.js';
import { editor } from './edits.js';
import { withSubject } from './field.js';

export const hashText = editor(
  "Hashes a field's text as DataX does, null included. For a new job, use `hash`.",
  withSubject({
    algorithm: z.enum(['md5', 'sha1']).describe('The hash function.'),
    case: z.enum(['lower', 'upper']).default('lower').describe('The case of the hex digits.'),
    secret: z
      .literal(NO_SECRET)
      .optional()
      .describe('Required, to confirm a plain hash. For a hash with a secret, use `hash`.'),
    optional,
  }).refine(({ secret }) => secret !== undefined, {
    path: ['secret'],
    error:
      'is missing, and anyone can test guesses against a plain hash; use a `hash` step with a secret, or add `secret: none` to keep the plain hash',
  }),
  (text, options) => {
    const hex = createHash(options.algorithm)
      .update(text ?? '')
      .digest('hex');
    return options.case === 'upper' ? hex.toUpperCase() : hex;
  },
);
