import type { ReaderPlugin } from '../../../src/plugin/index.js';
import { type Options, optionsSchema } from './options.js';
import { MongoReader } from './reader.js';

export const reader: ReaderPlugin<Options> = {
  kind: 'reader',
  description: 'Reads MongoDB collections, whole, by a cursor field or by their change streams.',
  options: optionsSchema,
  manyStreams: (options) => options.collections !== undefined,
  create: (options, context) => new MongoReader(options, context),
};
