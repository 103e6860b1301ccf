// Finds out what a stream's source, destinations and rejects have of the keys that are to be erased. It changes nothing.
import { loadCollector } from '../../job/plugins/registry.js';
import { Batch } from '../../plugin/batch.js';
import type { Problem } from '../../plugin/errors.js';
import type { Eraser } from '../../plugin/tables/removal.js';
import { accepts } from '../inspect/checks/accept.js';
import { canLookUp, type Inspection, type Target } from '../inspect/inspection.js';
import { openPreview } from '../inspect/preview.js';
import { selectionForAll } from '../inspect/projection.js';
import type { Context } from '../runtime/context.js';
import { retryReadOnly } from '../runtime/retry.js';
import { comparableKey, type Reading, readKey, type TypedKey } from './typed-key.js';
import { settledBelow } from './versions.js';

export interface EraseOptions {
  keys: readonly TypedKey[];
  /** Erase only the earlier states of documents that the job still copies. */
  past: boolean;
}

/** A document that a typed key may mean. Readings that would share their rows count as one document. */
export interface Candidate {
  given: TypedKey;
  /** The readings that are meant, the likeliest first. */
  readings: Reading[];
  /** The keys of those readings that a destination could store. */
  storableKeys: Buffer[];
  /** The key of the document as the source has it, if the job would copy it. */
  copiedKey: Buffer | undefined;
  /** Whether a destination has any row for it, even a tombstone. */
  isStored: boolean;
  /** Whether a destination or a reject holds its values. */
  hasValues: boolean;
  /** Whether every destination has had it as deleted for so long that no late insert is to be expected. */
  isSettled: boolean;
  /** The keys of its stored rejects. */
  rejects: string[];
}

export interface ErasableTarget {
  target: Target;
  eraser: Eraser;
  /** The keys that the writer gets for these keys of the source. `origins` says which one each came from. */
  writerKeys(keys: readonly Buffer[]): Promise<{ keys: Batch; origins: number[] }>;
}

export interface Examination {
  inspection: Inspection;
  candidates: Candidate[];
  erasable: ErasableTarget[];
  /** One for each destination from which nothing can be erased. */
  obstacles: Problem[];
  /** Whether the source has found a document under another spelling of its key, as with a collation. */
  hasOtherSpelling: boolean;
}

type ExamineContext = Pick<Context, 'job' | 'plugins' | 'store'>;

const BY_HAND = 'Remove the documents there yourself.';

function whyNotErasable(
  inspection: Inspection,
  { shape, destination }: Target,
  past: boolean,
): Problem | undefined {
  const cannot = (reason: string, fix = BY_HAND): Problem => ({
    message: `Tidemark cannot erase documents from ${destination.endpoint.name}: ${reason}.`,
    fix,
  });
  if (!destination.openEraser) return cannot('its writer cannot remove values from a disk');
  if (shape.key.length === 0) return cannot('the documents that reach it have no key');
  if (!canLookUp(inspection)) return cannot('the reader cannot look up whether it would copy them again');
  if (destination.mayHoldOtherRows && !accepts('deletes-foreign', inspection.pipeline))
    return cannot(
      "another job's rows there look like this job's",
      'Give each job its own `writer.source`, or accept `deletes-foreign`.',
    );
  if (past && destination.resendHazard !== null && !accepts('resend', inspection.pipeline))
    return cannot(`--past sends them again, and ${destination.resendHazard}`);
  return undefined;
}

async function openTarget(
  context: ExamineContext,
  inspection: Inspection,
  target: Target,
  past: boolean,
): Promise<ErasableTarget | Problem> {
  const { destination, node } = target;
  const eraser =
    whyNotErasable(inspection, target, past) ??
    (await retryReadOnly(inspection.retryPolicy, () => destination.openEraser!()));
  if ('message' in eraser) return eraser;
  if (past && !eraser.hasVersions)
    return {
      message: `${destination.endpoint.name} has no versions that tell earlier rows from current ones.`,
      fix: BY_HAND,
    };

  const preview = await openPreview(context, inspection, node.name);
  return {
    target,
    eraser,
    async writerKeys(keys) {
      // Every step passes a deletion on, and changes its key as it would change the document's.
      const { outputs } = await preview.transform(Batch.from(keys).deleting(() => true));
      const rows = outputs.flatMap((traced) =>
        Array.from(traced.batch.offsets, (_, row) => ({
          key: traced.batch.document(row),
          origin: traced.origin(row),
        })),
      );
      return { keys: Batch.from(rows.map(({ key }) => key)), origins: rows.map(({ origin }) => origin) };
    },
  };
}

/** The source's keys of those documents that would reach a writer or become a reject, by their `comparableKey`. */
async function findCopied(
  context: ExamineContext,
  inspection: Inspection,
  keys: Buffer[],
): Promise<Map<string, Buffer>> {
  const { reader, stream, targets } = inspection;
  const copied = new Map<string, Buffer>();
  if (keys.length === 0 || !canLookUp(inspection)) return copied;
  const collector = await loadCollector();
  const previews = await Promise.all(targets.map(({ node }) => openPreview(context, inspection, node.name)));
  for await (const documents of reader.lookup!(stream.name, Batch.from(keys), selectionForAll(inspection))) {
    const sourceKeys = collector.keysOf(documents, stream.key);
    const add = (row: number): void => {
      const key = Buffer.from(sourceKeys.document(row));
      copied.set(comparableKey(key), key);
    };
    for (const preview of previews) {
      const { outputs, rejections } = await preview.transform(documents);
      for (const { row } of rejections) add(row);
      for (const traced of outputs)
        for (const row of traced.batch.offsets.keys())
          if (!traced.batch.deleted?.[row]) add(traced.origin(row));
    }
  }
  return copied;
}

/** A reading, with what is known of it. */
interface Probe extends Reading, Pick<Candidate, 'isStored' | 'hasValues' | 'isSettled'> {
  given: TypedKey;
  comparable: string;
  /** The ids of its rows in the destinations. */
  rowIds: string;
}

async function addTraces(inspection: Inspection, erasable: ErasableTarget, probes: Probe[]): Promise<void> {
  const { keys, origins } = await erasable.writerKeys(probes.map(({ key }) => key));
  const traces = await retryReadOnly(inspection.retryPolicy, () =>
    erasable.eraser.findTraces(keys, settledBelow(Date.now())),
  );
  traces.forEach(({ id = '', isStored, hasValues, isSettled }, row) => {
    const probe = probes[origins[row]!]!;
    probe.rowIds += id;
    probe.isStored ||= isStored;
    probe.hasValues ||= hasValues;
    probe.isSettled &&= isSettled;
  });
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.get(key)?.push(item) === undefined) groups.set(key, [item]);
  }
  return groups;
}

export async function examine(
  context: ExamineContext,
  inspection: Inspection,
  { keys, past }: EraseOptions,
): Promise<Examination> {
  const { stream, targets, saved, retryPolicy } = inspection;
  const opened = await Promise.all(targets.map((target) => openTarget(context, inspection, target, past)));
  const erasable = opened.filter((each) => 'eraser' in each);

  const probes = keys.flatMap((given) =>
    (stream.key.length > 0 ? readKey(given, stream) : []).map((reading): Probe => ({
      ...reading,
      given,
      comparable: comparableKey(reading.key),
      rowIds: '',
      isStored: false,
      hasValues: false,
      isSettled: true,
    })),
  );
  for (const each of erasable) await addTraces(inspection, each, probes);
  const copied = await retryReadOnly(retryPolicy, () =>
    findCopied(
      context,
      inspection,
      probes.map(({ key }) => key),
    ),
  );
  const rejects = groupBy(
    (await context.store.rejects(saved.key)).map(({ key }) => key),
    (key) => comparableKey(Buffer.from(key, 'base64')),
  );

  const toCandidate = (group: Probe[]): Candidate | [] => {
    const readings = group.filter(({ isMeant }) => isMeant);
    const rejectKeys = [...new Set(readings.flatMap(({ comparable }) => rejects.get(comparable) ?? []))];
    if (readings.length === 0) return [];
    return {
      given: group[0]!.given,
      readings,
      storableKeys: readings.flatMap(({ key, rowIds }) => (rowIds ? [key] : [])),
      copiedKey: group.map(({ comparable }) => copied.get(comparable)).find(Boolean),
      isStored: group.some(({ isStored }) => isStored),
      hasValues: group.some(({ hasValues }) => hasValues) || rejectKeys.length > 0,
      isSettled: group.every(({ isStored, isSettled }) => isStored && isSettled),
      rejects: rejectKeys,
    };
  };
  const asked = new Set(probes.map(({ comparable }) => comparable));
  return {
    inspection,
    candidates: [...groupBy(probes, ({ given }) => given).values()].flatMap((ofKey) =>
      [...groupBy(ofKey, ({ rowIds, type }) => rowIds || type).values()].flatMap(toCandidate),
    ),
    erasable,
    obstacles: opened.filter((each) => 'message' in each),
    hasOtherSpelling: [...copied.keys()].some((key) => !asked.has(key)),
  };
}
