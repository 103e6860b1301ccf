import { option } from '../../../src/plugin/index.js';
import { optional } from '../options.js';
import { editor, part, units } from './edits.js';
import { withSubject } from './field.js';

export const splice = editor(
  "Replaces a part of a field's text.",
  withSubject({
    start: units.describe('Where the part starts, in UTF-16 units from 0.'),
    length: units.describe('How long it is at most.'),
    text: option.text.describe('What takes its place.'),
    optional,
  }),
  (old, { start, length, text }) =>
    old === null ? null : part(old, 0, start) + text + part(old, Math.min(start + length, old.length)),
);
