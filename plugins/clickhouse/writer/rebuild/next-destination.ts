// The new table of a rebuild as a destination, which the engine loads and verifies like any other.
import type { Batch, Destination, Endpoint } from '../../../../src/plugin/index.js';
import type { Table } from '../../sql/catalog.js';
import { displayName } from '../../sql/quote.js';
import { DELETES_NOTE, savedNote, takesNotes } from '../ownership/notes.js';
import type { Target } from '../target.js';
import { RowsAhead } from './carry/rows-ahead.js';
import { readPair } from './pair.js';

type Describe = (target: Target, location: { table: Table; view: undefined }) => Promise<Destination>;

async function* keysAhead(live: Target, upTo: bigint): AsyncGenerator<Batch> {
  const { old, next } = await readPair(live);
  if (old) yield* new RowsAhead(old, next, live.at(next, next), upTo).ownKeys();
}

export async function inspectNextTable(live: Target, describe: Describe): Promise<Destination> {
  const { next, old = next } = await readPair(live);
  const destination = await describe(live.at(next, next), { table: next, view: undefined });
  // The table is renamed by the swap, and the state of the rebuild must still know it then.
  const endpoint: Endpoint = { ...destination.endpoint, name: `the new ${displayName(live.name)}` };
  return {
    ...destination,
    endpoint,
    prepare: async (columnMark) => ({ ...(await destination.prepare(columnMark)), endpoint }),
    // The notes of the old table describe the rows that are carried over, so those stay.
    hidingNote: undefined,
    deletesNote: takesNotes(DELETES_NOTE, old)
      ? { saved: savedNote(DELETES_NOTE, old, live), save: () => Promise.resolve() }
      : undefined,
    keysAhead: (upTo) => keysAhead(live, upTo),
  };
}
