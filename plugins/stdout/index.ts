import type { WriterPlugin } from '../../src/plugin/index.js';
import { type Columns, needsOf } from '../common/text-rows/columns.js';
import { inspect } from './destination.js';
import { type Options, optionsSchema } from './options.js';
import { openSink } from './sink.js';

export const writer: WriterPlugin<Options> = {
  kind: 'writer',
  description: 'Prints rows to standard output, as JSON Lines, CSV or plain text.',
  options: optionsSchema,
  isLocal: true,
  needs: needsOf,
  create: (options) => ({
    connect: () => Promise.resolve(),
    inspect: (request) => inspect(options, request),
    open: (layout, context) => openSink(options, layout as Columns, context),
    close: () => Promise.resolve(),
  }),
};
