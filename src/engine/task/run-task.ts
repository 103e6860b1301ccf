// The path of a batch: reader -> StateCollector -> channel -> steps -> writers -> acknowledgement -> report.
import { loadCollector } from '../../job/plugins/registry.js';
import { Batch } from '../../plugin/batch.js';
import { SyncError } from '../../plugin/errors.js';
import type { Reader } from '../../plugin/reader.js';
import {
  addTo,
  type CollectorPlugin,
  type PendingBatch,
  type StateCollector,
} from '../../plugin/state/collector.js';
import type { ReadContext } from '../../plugin/task.js';
import type { RowFacts } from '../../plugin/transform.js';
import type { Plugins } from '../runtime/plugin-instances.js';
import { Channel } from './channel.js';
import { findImpliedDeletions } from './implied-deletions.js';
import { PluginContexts } from './plugin-context.js';
import { BATCHES_PER_GENERATION, type Report, type Task, type TaskLink } from './protocol.js';
import { withSourceChanges } from './source-changes.js';
import { openSteps, type Steps } from './steps.js';
import { Writers } from './writers.js';

const CHANNEL_BYTES = 16 * 1024 * 1024;
/** A result may have an example key for each column, and goes to the history and to hooks. */
const MAX_EXAMPLE_KEY_BYTES = 512;

/** Runs a task in this thread. The contract is that of `TaskRunner.run`. */
export async function runTask(
  task: Task,
  plugins: Plugins,
  link: TaskLink,
  stop: AbortSignal,
): Promise<boolean> {
  const contexts = new PluginContexts(task.run, link);
  const writers = new Writers();
  const channel = new Channel<PendingBatch>(CHANNEL_BYTES);
  const abandon = (): void => {
    channel.abandon();
  };
  stop.addEventListener('abort', abandon);
  try {
    const [reader, collector, steps] = await Promise.all([
      plugins.reader(task.reader),
      loadCollector(),
      openSteps(task, plugins, contexts),
    ]);
    if (stop.aborted) return false;
    await writers.open(task, plugins, contexts, link);
    const initialState = contexts.takeChanges();
    if (initialState.length > 0) await link.saveState(initialState);

    const batches = readInput(task, reader, contexts.forNode({ name: task.run.reader }));
    // The reading side is not awaited, because a stop or a failed write must not wait for a read that hangs.
    fillChannel(task, batches, collector.open(task.collect), channel, link).catch((error: unknown) => {
      // This code tells the coordinator that no write was cut short, so it knows which rows were stored.
      channel.end({ error: withRowKey(error, task, 'read-failed') });
    });

    let waitedSoFar = 0;
    let mayWrite = false;
    for await (const pending of channel) {
      if (!mayWrite && pending.batch.length > 0) mayWrite = await link.beforeRows().then(() => true);
      const report = await processBatch(task, pending, steps, writers, collector).catch((error: unknown) => {
        throw SyncError.from(error).rowKey === undefined ? error : withRowKey(error, task);
      });
      report.times.reader = channel.waited - waitedSoFar;
      waitedSoFar = channel.waited;
      link.report({ ...report, pluginState: contexts.takeChanges() });
    }
    return channel.drained;
  } finally {
    stop.removeEventListener('abort', abandon);
    abandon();
    await writers.close();
  }
}

function readInput(
  { run: { stream }, input, selection, deletes, history }: Task,
  reader: Reader,
  context: ReadContext,
): AsyncIterable<Batch> | Batch[] {
  const decode = (texts: string[]): Batch => Batch.from(texts.map((text) => Buffer.from(text, 'base64')));
  if ('range' in input) return reader.read(stream, { ...input, ...selection }, context);
  if ('until' in input) {
    const changes = reader.changes!.documents(stream, {
      ...input,
      ...selection,
      wantsTimes: history !== undefined,
    });
    return deletes?.hard === 'keep' ? withoutDeletions(changes) : changes;
  }
  if ('deleted' in input) return [decode(input.deleted).deleting(() => true)];
  if ('documents' in input) return [decode(input.documents)];
  return reader.lookup!(stream, decode(input.keys), selection);
}

/** Each batch keeps its marks, so that the position still moves past the deletions. */
async function* withoutDeletions(batches: AsyncIterable<Batch>): AsyncIterable<Batch> {
  for await (const batch of batches) yield batch.split().kept;
}

/** The reading side: gives each batch its version, shows it to the StateCollector, and queues it. */
async function fillChannel(
  { generation, throttled }: Task,
  batches: AsyncIterable<Batch> | Batch[],
  collector: StateCollector,
  channel: Channel<PendingBatch>,
  link: TaskLink,
): Promise<void> {
  let version = BigInt(generation) * BATCHES_PER_GENERATION;
  const limit = version + BATCHES_PER_GENERATION;
  for await (const batch of batches) {
    if (version === limit)
      throw new SyncError('transient', 'The task has used up its versions, and needs new ones.');
    if (throttled) await link.throttle(batch.length, batch.bytes.length);
    const pending = collector.see(batch.marked({ version: version++, readAt: Date.now() }));
    // Unreadable rows are not in the batch's bytes, but they take memory too.
    const size = batch.marks.unreadable?.length ? CHANNEL_BYTES / 2 : batch.bytes.length;
    if (!(await channel.push(pending, size))) return;
  }
  channel.end();
}

/** The writing side: takes one batch through the steps to every writer, and only then acknowledges it. */
async function processBatch(
  task: Task,
  pending: PendingBatch,
  steps: Steps,
  writers: Writers,
  collector: CollectorPlugin,
): Promise<Omit<Report, 'pluginState'>> {
  const facts: RowFacts = {
    isRepeat: (row) => pending.isRepeat(row),
    isOwed: (row) => task.forceSend || pending.wasRejected(row),
  };
  const start = performance.now();
  const outputs = await steps(pending.batch, facts);
  const deletions = await findImpliedDeletions(task, outputs);
  const afterSteps = performance.now();
  const { outcomes, overflows, encodeTime, ...written } = await writers.write(
    withSourceChanges(pending.batch, task, collector),
    outputs,
    deletions,
    facts,
  );
  const times = {
    reader: 0,
    steps: afterSteps - start,
    encoder: encodeTime,
    writer: performance.now() - afterSteps - encodeTime,
  };

  const sent = outcomes.counts;
  const progress = pending.acknowledge(outcomes.rejections, sent);
  // The StateCollector has left out unchanged and unreadable rows. They count the same for every writer.
  const { read, unchanged, rejected } = progress[0]!.counts;
  const unsent = {
    read: read - sent.read,
    unchanged: unchanged - sent.unchanged,
    rejected: rejected - sent.rejected,
  };
  for (const counts of Object.values(written.writers)) addTo(counts, unsent);
  return {
    ...written,
    overflows: overflows.map(({ row, ...each }) => ({
      ...each,
      key: exampleKey(task, collector, pending.batch.select([row])),
    })),
    progress,
    deleted: sent.deleted,
    steps: outputs.counts,
    times,
  };
}

/** The key of the one document in `batch`, if it may be shown. */
function exampleKey(
  { collect, hidesKey }: Task,
  collector: CollectorPlugin,
  batch: Batch,
): string | undefined {
  if (hidesKey || collect.key.length === 0) return undefined;
  const key = collector.keysOf(batch, collect.key).document(0);
  return key.length <= MAX_EXAMPLE_KEY_BYTES ? key.toString('base64') : undefined;
}

/** Adds the key of the row that caused an error to its message, unless a step hides the key. */
function withRowKey(thrown: unknown, { hidesKey }: Task, defaultCode?: SyncError['code']): SyncError {
  const { kind, message, fix, code = defaultCode, rowKey, stack } = SyncError.from(thrown);
  const text = rowKey === undefined || hidesKey ? message : `${message} The key is ${rowKey}.`;
  return Object.assign(new SyncError(kind, text, { fix, code, cause: thrown }), { stack });
}
