import type { Writer, WriterPlugin } from '../../src/plugin/index.js';
import { inspect } from './destination.js';
import type { Layout } from './layout.js';
import { type Options, optionsSchema } from './options.js';
import { scriptsOf } from './scripts.js';
import { Server } from './server.js';
import { ClickHouseSink } from './sink.js';
import { Target } from './target.js';

export const writer: WriterPlugin<Options> = {
  kind: 'writer',
  options: optionsSchema,
  create(options, context): Writer {
    const server = new Server(options, context);
    return {
      async connect() {
        await server.facts();
      },
      scripts: (stream) => scriptsOf(server, options, stream),
      inspect: (request) =>
        inspect(server, new Target(options, context.job, server.database, request), request),
      open: (layout, sinkContext) => new ClickHouseSink(server, layout as unknown as Layout, sinkContext),
      close: () => server.close(),
    };
  },
};
