import { createHash, createHmac } from 'node:crypto';
import { z } from 'zod';
import {
  type Batch,
  keyTypeEntry,
  NO_SECRET,
  option,
  RowError,
  type Shape,
  SyncError,
  type TaskContext,
  type TransformPlugin,
} from '../../src/plugin/index.js';
import { Type, TYPE_ALIASES } from '../common/bson/view.js';
import { get, Path, updater } from './bson/paths.js';
import { formatRaw, isNull, type Raw, rawArray, rawRow, rawString, readItems } from './bson/raw.js';
import { optional, paths } from './options.js';
import { editStep } from './rows.js';
import { keyFieldAt, needUnlessOptional, withText } from './shapes.js';

const options = z
  .strictObject({
    fields: paths.describe('The fields to replace with their hashes, in hex.'),
    algorithm: z.enum(['sha256', 'sha512', 'sha1', 'md5']).default('sha256').describe('The hash function.'),
    secret: option.name
      .optional()
      .describe(
        'Required. Makes it an HMAC, so that nobody without it can test a guess. `none` gives a plain hash.',
      ),
    optional,
  })
  .refine(({ secret }) => secret !== undefined, {
    path: ['secret'],
    error:
      'is missing, and anyone can test guesses against a plain hash; add `secret: ${HASH_SECRET}`, or `secret: none` to keep the plain hash',
  })
  .transform((given) => ({ ...given, secret: given.secret === NO_SECRET ? undefined : given.secret }));

type Options = z.output<typeof options>;

function hashValue(value: Raw, given: Options): Raw {
  if (isNull(value)) return value;
  if (value.type === Type.Array) return rawArray(readItems(value).map((item) => hashValue(item, given)));
  const { algorithm, secret } = given;
  const hash = secret === undefined ? createHash(algorithm) : createHmac(algorithm, secret);
  // A string is hashed as bytes, because different invalid UTF-8 would decode to the same text.
  hash.update(value.type === Type.String ? value.bytes.subarray(4, -1) : formatRaw(value));
  return rawString(hash.digest('hex'));
}

/**
 * Rejects a key whose type differs from the first type that any task of the stream saw. 1 and "1" have the same hash,
 * so mixed types could collide.
 */
class KeyGuard {
  private type: unknown;

  constructor(
    private readonly path: Path,
    private readonly context: TaskContext,
  ) {}

  async learn(batch: Batch): Promise<void> {
    const { shared, run } = this.context;
    for (let row = 0; this.type === undefined && row < batch.length; row++) {
      const type = this.typeIn(rawRow(batch, row));
      if (type === undefined) continue;
      const name = keyTypeEntry(run, this.path.text);
      this.type = run.dryRun
        ? ((await shared.get(name)) ?? type)
        : await shared.update(name, (saved) => saved ?? type);
    }
  }

  check(document: Raw): void {
    const type = this.typeIn(document);
    if (type !== undefined && type !== this.type)
      throw new RowError(
        this.path.text,
        `this key has the type ${type} and earlier ones had ${String(this.type)}, so their hashes could collide`,
      );
  }

  private typeIn(document: Raw): string | undefined {
    const value = get(document, this.path);
    return value && !isNull(value) ? TYPE_ALIASES[value.type] : undefined;
  }
}

function describe(input: Shape, fields: string[]): Shape {
  const shape = fields.reduce(withText, input);
  if (!fields.some((field) => keyFieldAt(input, field))) return shape;
  const { key, keyTypes = [] } = input;
  const isWhole = key.length === 1 && fields.includes(key[0]!);
  if (isWhole && keyTypes.length > 1)
    throw SyncError.refused(
      `The key ${key[0]!} has values of the types ${keyTypes.join(' and ')}, whose hashes could collide.`,
      'Make one type of them in a `script` step first.',
    );
  return { ...shape, keyIsDerived: true, keyTypes: isWhole ? ['string'] : undefined };
}

export const hash: TransformPlugin<Options> = {
  kind: 'transform',
  description: 'Replaces fields with their hashes, so that equal values stay equal.',
  options,
  secrets: ({ secret }) => (secret === undefined ? [] : [secret]),
  needs: needUnlessOptional,
  create: (given) => ({
    describe: (input) => describe(input, given.fields),
    reads: (wanted) => wanted,
    hides: () => ({
      paths: given.fields,
      method: ['hash', given.algorithm],
      leavesText: true,
      secret: given.secret,
      optional: given.optional,
    }),
    inertOptions: given.secret === undefined ? ['optional', 'secret'] : ['optional'],
    open(input, context) {
      const keyFields = given.fields.filter((field) => keyFieldAt(input, field));
      const guards = keyFields.map((field) => new KeyGuard(new Path(field), context));
      const hashAll = updater(given.fields, (value) => hashValue(value, given));
      const step = editStep(input, (document) => {
        for (const guard of guards) guard.check(document);
        return hashAll(document);
      });
      return async (batch, rows) => {
        for (const guard of guards) await guard.learn(batch);
        return step(batch, rows);
      };
    },
  }),
};
