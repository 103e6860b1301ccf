import { optional } from '../options.js';
import { editor, part, units } from './edits.js';
import { withSubject } from './field.js';

export const substring = editor(
  "Keeps a part of a field's text.",
  withSubject({
    start: units.describe('Where the part starts, in UTF-16 units from 0.'),
    length: units.describe('How long it is at most.'),
    optional,
  }),
  (text, { start, length }) =>
    text === null ? null : part(text, start, Math.min(start + length, text.length)),
);
