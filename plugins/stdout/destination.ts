import { type Destination, type InspectRequest, SyncError } from '../../src/plugin/index.js';
import { chooseColumns } from '../common/text-rows/columns.js';
import { textDestination } from '../common/text-rows/destination.js';
import { buildPreamble, encodeText } from '../common/text-rows/lines.js';
import type { Options } from './options.js';
import type { Change } from './sink.js';

/** Resolves when the system has taken all the bytes, so a slow reader holds the run back. */
function print(bytes: Buffer): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.write(bytes, (cause) => {
      if (!cause) {
        resolve();
        return;
      }
      const fix = 'The program that reads it may have ended. The next run goes on from the last checkpoint.';
      reject(
        new SyncError('permanent', `Standard output takes no more rows: ${cause.message}.`, { fix, cause }),
      );
    });
  });
}

export async function inspect(options: Options, request: InspectRequest): Promise<Destination> {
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
        await print(
          encodeText((hasBegun ? '' : buildPreamble(options, columns.list)) + change.text, options),
        );
        hasBegun = true;
      } else if (columns.list?.length === 0) columns = { ...columns, list: change.list };
      return columns;
    },
  };
}
