import type { ReaderPlugin } from '../../../src/plugin/index.js';
import { type Options, optionsSchema } from './options.js';
import { FileReader } from './reader.js';

export const reader: ReaderPlugin<Options> = {
  kind: 'reader',
  description: 'Reads CSV, TSV and JSON Lines files, plain or in gzip.',
  options: optionsSchema,
  isLocal: true,
  risks: ['file-header'],
  create: (options, context) => new FileReader(options, context),
};
