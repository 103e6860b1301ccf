// The writer of any SQL server, given its dialect.
import type { Writer, WriterPlugin } from '../../../src/plugin/index.js';
import { buildScripts } from '../../common/write/scripts.js';
import { type Dialect, qualified } from '../dialect.js';
import { SqlClient } from '../client/client.js';
import { type WriterOptions, writerOptions } from './options.js';
import { inspect } from './destination.js';
import type { Layout } from './layout.js';
import { ScriptExecutor } from './scripts.js';
import { SqlSink } from './sink.js';
import { tableFor, Target } from './target.js';

export function writerPlugin(dialect: Dialect): WriterPlugin<WriterOptions> {
  return {
    kind: 'writer',
    description: `Inserts or upserts rows into ${dialect.title} tables, and creates those that are missing.`,
    options: writerOptions(dialect),
    needs: ({ columns = [], byPosition }) => (byPosition ? [] : columns.map(({ from }) => ({ field: from }))),
    create(options, context): Writer {
      const server = new SqlClient(dialect, 'writer', options, context);
      const scripts = new ScriptExecutor(server, options, context);
      const statementLimit = (): Promise<number> => server.number(`SELECT ${dialect.statementLimit}`);
      return {
        async connect() {
          await statementLimit();
          await scripts.check();
        },
        scripts(stream) {
          const table = qualified(dialect, tableFor(dialect, options, stream));
          return buildScripts(server, dialect.lexer, table, options);
        },
        inspect: (request) => inspect(new Target(server, options, context.job, request), scripts),
        open: async (layout, sinkContext) =>
          new SqlSink(server, layout as unknown as Layout, options, sinkContext, await statementLimit()),
        close() {
          server.close();
          scripts.close();
          return Promise.resolve();
        },
      };
    },
  };
}
