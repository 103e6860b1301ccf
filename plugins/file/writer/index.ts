import { resolve } from 'node:path';
import type { Writer, WriterPlugin } from '../../../src/plugin/index.js';
import { needsOf } from '../../common/text-rows/columns.js';
import { inspect } from './destination.js';
import { patternOf } from './paths.js';
import { type Options, optionsSchema } from './options.js';
import { disown, own } from './owners.js';
import { type Layout, openSink } from './sink.js';

export const writer: WriterPlugin<Options> = {
  kind: 'writer',
  description: 'Writes CSV, TSV, plain text or JSON Lines files, with each row once also after a crash.',
  options: optionsSchema,
  isLocal: true,
  needs: needsOf,
  create(options, { directory }) {
    const instance: Writer = {
      connect: () => Promise.resolve(),
      async inspect(request) {
        const pattern = patternOf(options, request);
        own(resolve(directory, pattern), instance, request.label);
        return inspect(options, directory, pattern, request);
      },
      open: (layout, context) => openSink(options, directory, layout as Layout, context),
      close() {
        disown(instance);
        return Promise.resolve();
      },
    };
    return instance;
  },
};
