// The `stdout` writer. Sinks encode the rows, and the coordinator prints them.
import { z } from 'zod';
import {
  type Destination,
  type InspectRequest,
  option,
  type Sink,
  type SinkContext,
  SyncError,
  type WriterPlugin,
} from '../../src/plugin/index.js';
import { chooseColumns, type Columns, columnsForBatch, needsOf } from '../common/text-rows/columns.js';
import { textDestination } from '../common/text-rows/destination.js';
import { encodeRows } from '../common/text-rows/encoder.js';
import { buildPreamble, encodeText } from '../common/text-rows/lines.js';
import { checkFormat, formatOptions, FORMATS } from '../common/text-rows/options.js';

const optionsSchema = z
  .strictObject({
    format: z.enum(FORMATS).default('jsonl').describe('`text` is CSV without quoting.'),
    ...formatOptions,
    quiet: option.flag.default(false).describe('Count the rows, and print none.'),
  })
  .superRefine(checkFormat);

type Options = z.output<typeof optionsSchema>;

/** What a sink asks of the coordinator: to set the columns if the sample had none, or to print. */
type Change = Columns | { text: string };

/**
 * A sink does not print by itself. A worker thread cannot learn that its output failed, and the output of several
 * threads could be interleaved.
 */
function openSink(options: Options, layout: Columns, context: SinkContext): Sink {
  const ask = async (change: Change): Promise<Columns> => (await context.revise(change)) as Columns;
  let columns = layout;
  return {
    async write(batch) {
      if (options.quiet) return {};
      if (columns.list?.length === 0) columns = await ask(columnsForBatch(columns, batch));
      const { text, result } = encodeRows(batch, columns, options);
      if (text && !context.run.dryRun) await ask({ text });
      return result;
    },
  };
}

/** Resolves when the system has taken all the bytes, so a slow reader holds the run back. */
async function print(bytes: Buffer): Promise<void> {
  const cause = await new Promise<Error | null | undefined>((resolve) =>
    process.stdout.write(bytes, resolve),
  );
  if (!cause) return;
  const fix = 'The program that reads it may have ended. The next run goes on from the last checkpoint.';
  throw new SyncError('permanent', `Standard output takes no more rows: ${cause.message}.`, { fix, cause });
}

async function inspect(options: Options, request: InspectRequest): Promise<Destination> {
  let columns = await chooseColumns(options, request);
  let hasBegun = false;
  const destination = textDestination('standard output', options, columns);
  return {
    ...destination,
    holdsOldRows: false,
    // Each run has an output of its own, so only a retry within one run can double a line.
    replayHazard: options.quiet ? null : 'it cannot take back what it has printed',
    prepare: () => Promise.resolve({ layout: columns, endpoint: destination.endpoint }),
    async revise(given) {
      const change = given as Change;
      if ('text' in change) {
        const preamble = hasBegun ? '' : buildPreamble(options, columns.list);
        await print(encodeText(preamble + change.text, options));
        hasBegun = true;
      } else if (columns.list?.length === 0) columns = change;
      return columns;
    },
  };
}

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
