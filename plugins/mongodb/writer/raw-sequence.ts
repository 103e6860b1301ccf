// The driver's public calls take only objects. This is the internal class with which its own bulk write sends bytes.
import { createRequire } from 'node:module';
import { SyncError } from '../../../src/plugin/index.js';

interface Internals {
  DocumentSequence: new (field: string) => { push(document: object, bytes: Uint8Array): number };
}

const load = createRequire(import.meta.url);

function unfitDriver(cause?: unknown): SyncError {
  return new SyncError(
    'permanent',
    'The installed version of the mongodb package cannot send documents as bytes.',
    {
      fix: 'Install mongodb@7.10.1 beside Tidemark, or upgrade Tidemark.',
      cause,
    },
  );
}

/** Stands for each document's object. A driver that sent it in place of the bytes must fail, and not store `{}`. */
const UNSENDABLE = {
  toBSON(): never {
    throw unfitDriver();
  },
};

/** The value for a command's `field`. The class is looked up here, so that only writing depends on it. */
export function sequenceOf(field: string, documents: readonly Uint8Array[]): object {
  try {
    const sequence = new (load('mongodb/lib/cmap/commands.js') as Internals).DocumentSequence(field);
    for (const bytes of documents) sequence.push(UNSENDABLE, bytes);
    return sequence;
  } catch (error) {
    throw unfitDriver(error);
  }
}
