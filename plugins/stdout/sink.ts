import type { Sink, SinkContext } from '../../src/plugin/index.js';
import { type Column, type Columns, findColumns } from '../common/text-rows/columns.js';
import { encodeRows } from '../common/text-rows/encoder.js';
import type { Options } from './options.js';

/** What a sink asks of the coordinator: to settle columns that the sample left open, or to print. */
export type Change = { list: Column[] } | { text: string };

/**
 * The coordinator prints for all sinks. A worker thread cannot learn that its output failed, and its lines and the
 * header could be cut into by another's.
 */
export function openSink(options: Options, layout: Columns, context: SinkContext): Sink {
  const ask = async (change: Change): Promise<Columns> => (await context.revise(change)) as Columns;
  let columns = layout;
  return {
    async write(batch) {
      if (options.quiet) return {};
      if (columns.list?.length === 0) columns = await ask({ list: findColumns(batch) });
      const { text, result } = encodeRows(batch, columns, options);
      if (text && !context.run.dryRun) await ask({ text });
      return result;
    },
  };
}
