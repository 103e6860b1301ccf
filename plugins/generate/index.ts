import type { ReaderPlugin } from '../../src/plugin/index.js';
import { type Options, optionsSchema } from './options.js';
import { GenerateReader } from './reader.js';

export const reader: ReaderPlugin<Options> = {
  kind: 'reader',
  description: 'Makes up rows of constants, random values and sequences, to try a job with.',
  options: optionsSchema,
  create: (options) => new GenerateReader(options),
};
