// Removes what the state holds of documents that are gone. A reject is the only part of it that holds a whole document.
import { loadCollector } from '../../job/plugins/registry.js';
import { Batch } from '../../plugin/batch.js';
import { canLookUp } from '../inspect/inspection.js';
import type { StreamRun } from '../run/stream-run.js';
import { retry, retryReadOnly } from '../runtime/retry.js';
import { comparableKey } from './typed-key.js';

/** Clears the rejects whose documents the source no longer has, dismissed ones too. The next save includes that. Returns how many. */
export async function clearRejectsOfGoneDocuments({
  context,
  inspection,
  checkpoints,
}: StreamRun): Promise<number> {
  const { reader, stream, saved, retryPolicy } = inspection;
  if (!canLookUp(inspection)) return 0;
  // An unreadable row has no digest, and no key to look it up by.
  const rejects = (await context.store.rejects(saved.key)).filter(({ digest }) => digest !== '');
  if (rejects.length === 0) return 0;
  const keys = rejects.map(({ key }) => Buffer.from(key, 'base64'));
  const collector = await loadCollector();
  const present = new Set<string>();
  await retryReadOnly(retryPolicy, async () => {
    for await (const documents of reader.lookup!(stream.name, Batch.from(keys), { fields: [] })) {
      const found = collector.keysOf(documents, stream.key);
      for (const row of found.offsets.keys()) present.add(comparableKey(found.document(row)));
    }
  });
  const gone = rejects.filter((_, index) => !present.has(comparableKey(keys[index]!)));
  checkpoints.clearRejects(gone.map(({ key }) => key));
  return gone.length;
}

/** Call this after the save that has cleared them. Returns the places that it could not reach. */
export function eraseStateTraces({ context, inspection, stateManager }: StreamRun): Promise<string[]> {
  return retry(inspection.retryPolicy, () => stateManager.eraseTraces(context.stop));
}
