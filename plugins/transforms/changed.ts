import { createHash } from 'node:crypto';
import { z } from 'zod';
import { option, SyncError, type TransformPlugin } from '../../src/plugin/index.js';
import { buildKeyText } from './bson/identity.js';
import { get, Path, updater } from './bson/paths.js';
import { type Entry, NULL, type Raw, rawDocument, rawRow } from './bson/raw.js';
import { paths } from './options.js';
import { isDeletion, mapRaw } from './rows.js';
import { needFields, addReadFields } from './shapes.js';

const options = z
  .strictObject({
    fields: paths.optional().describe('The fields to compare. Default: all.'),
    ignore: paths.optional().describe('Fields to leave out of the comparison, such as the cursor.'),
    ttl: option.duration
      .refine((milliseconds) => milliseconds > 0, 'must be more than 0')
      .optional()
      .describe('How long a document is remembered after it passed. Default: for ever.'),
  })
  .refine(({ fields, ignore }) => !fields || !ignore, {
    path: ['ignore'],
    error: 'cannot stand beside `fields`',
  });

/**
 * The lengths of the hashes, at six bits a character. Two keys must never collide. A fingerprint can be shorter,
 * because it is compared only with the last one of its own key.
 */
const KEY_CHARACTERS = 22;
const FINGERPRINT_CHARACTERS = 12;

const base64Hash = (data: string | Buffer, length: number): string =>
  createHash('sha256').update(data).digest('base64url').slice(0, length);

/** Gives a function that keeps only these fields of a document. */
function picker(fields: string[]): (document: Raw) => Raw {
  const parsed = fields.map((field) => new Path(field));
  return (document) => {
    const entries = parsed.map((path) => [path.text, get(document, path)]);
    return rawDocument(entries.filter((entry): entry is Entry => entry[1] !== undefined));
  };
}

export const changed: TransformPlugin<z.output<typeof options>> = {
  kind: 'transform',
  description: 'Drops documents whose fields are as they were when they last passed.',
  options,
  needs: ({ fields = [] }) => needFields(fields),
  create: ({ fields, ignore = [], ttl }) => ({
    stateful: true,
    describe(input) {
      if (input.key.length > 0) return input;
      throw SyncError.refused(
        'The stream has no key, so a document cannot be compared with its earlier state.',
        'Give the reader a `key`, and put this step before any that drops it.',
      );
    },
    reads: (wanted) => fields && addReadFields(wanted, fields),
    open(input, { state }) {
      const key = input.key.map((field) => new Path(field));
      const stateKey = (document: Raw): string =>
        base64Hash(buildKeyText(key.map((path) => get(document, path) ?? NULL)), KEY_CHARACTERS);
      const comparedContent = fields ? picker(fields) : updater(ignore, () => undefined);

      return async (batch, rows) => {
        const names = Array.from(batch.offsets, (_, row) => stateKey(rawRow(batch, row)));
        const saved = await state.getMany(names);
        return mapRaw(batch, (document, row) => {
          if (isDeletion(batch, row)) {
            state.delete(names[row]!);
            return document;
          }
          const fingerprint = base64Hash(comparedContent(document).bytes, FINGERPRINT_CHARACTERS);
          if (fingerprint === saved[row] && !rows.isOwed(row)) return null;
          state.set(names[row]!, fingerprint, { ttl });
          return document;
        });
      };
    },
  }),
};
