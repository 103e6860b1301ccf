// The path of a batch: reader -> StateCollector -> channel -> steps -> writers -> acknowledgement -> report.
import { loadCollector } from '../../job/plugins/registry.js';
import { Batch } from '../../plugin/batch.js';
import { addTo, type PendingBatch, type StateCollector } from '../../plugin/state/collector.js';
import { SyncError } from '../../plugin/errors.js';
import type { Reader } from '../../plugin/reader.js';
import type { ReadContext } from '../../plugin/task.js';
import type { RowFacts } from '../../plugin/transform.js';
import { Channel } from './channel.js';
import { withRowKey } from '../inspect/hiding/hidden-keys.js';
import { Contexts } from './plugin-context.js';
import { openSteps, type Steps } from './steps.js';
import { Writers } from './writers.js';
import type { PluginInstances } from '../runtime/plugin-instances.js';
import { BATCHES_PER_GENERATION, type Report, type Task, type TaskLink } from './protocol.js';

const CHANNEL_BYTES = 16 * 1024 * 1024;

/** Runs a task in this thread. The contract is that of `Executor.run`. */
export async function runTask(
  task: Task,
  nodes: PluginInstances,
  link: TaskLink,
  stop: AbortSignal,
): Promise<boolean> {
  const contexts = new Contexts(task.run, link);
  const writers = new Writers();
  const channel = new Channel<PendingBatch>(CHANNEL_BYTES);
  const abandon = (): void => {
    channel.abandon();
  };
  stop.addEventListener('abort', abandon);
  try {
    const [reader, collectors, steps] = await Promise.all([
      nodes.reader(task.reader),
      loadCollector(),
      openSteps(task, nodes, contexts),
    ]);
    if (stop.aborted) return false;
    await writers.open(task, nodes, contexts, link);
    const opening = contexts.take();
    if (opening.length > 0) await link.save(opening);

    const batches = batchesOf(task, reader, contexts.of({ name: task.run.reader }));
    // Not awaited: a stop or a failed write must not wait for a read that hangs.
    produce(task, batches, collectors.open(task.collect), channel, link).then(
      (complete) => {
        if (complete) channel.end();
      },
      (error: unknown) => {
        channel.end({ error: asReadFailure(withRowKey(error, task)) });
      },
    );

    let starved = 0;
    for await (const pending of channel) {
      const report = await carry(task, pending, steps, writers);
      report.times.reader = channel.waited.consumer - starved;
      starved = channel.waited.consumer;
      link.report({ ...report, areas: contexts.take() });
    }
    return channel.drained;
  } finally {
    stop.removeEventListener('abort', abandon);
    abandon();
    await writers.close();
  }
}

/** Tells the coordinator that no write was cut short, so it knows which rows the destination has. */
function asReadFailure(thrown: unknown): SyncError {
  const { kind, message, fix, code = 'read-failed', stack } = SyncError.from(thrown);
  return Object.assign(new SyncError(kind, message, { fix, code, cause: thrown }), { stack });
}

function batchesOf(
  { run: { stream }, input, selection }: Task,
  reader: Reader,
  context: ReadContext,
): AsyncIterable<Batch> | Batch[] {
  const decoded = (texts: string[]): Batch => Batch.from(texts.map((text) => Buffer.from(text, 'base64')));
  if ('range' in input) return reader.read(stream, { ...input, ...selection }, context);
  if ('until' in input) return reader.changes!.documents(stream, { ...input, ...selection });
  if ('deleted' in input) return [decoded(input.deleted).deleting(() => true)];
  if ('documents' in input) return [decoded(input.documents)];
  return reader.lookup!(stream, decoded(input.keys), selection);
}

/** Resolves true if the reader came to its end. */
async function produce(
  task: Task,
  batches: AsyncIterable<Batch> | Batch[],
  collector: StateCollector,
  channel: Channel<PendingBatch>,
  link: TaskLink,
): Promise<boolean> {
  let version = BigInt(task.generation) * BATCHES_PER_GENERATION;
  const limit = version + BATCHES_PER_GENERATION;
  for await (const batch of batches) {
    if (version === limit)
      throw new SyncError('transient', 'The task has used up its versions, and needs new ones.');
    if (task.throttled) await link.admit(batch.length, batch.bytes.length);
    const pending = collector.see(batch.marked({ version: version++ }));
    // One that is all unreadable rows takes room too.
    const room = batch.marks.unreadable?.length ? CHANNEL_BYTES / 2 : batch.bytes.length;
    if (!(await channel.push(pending, room))) return false;
  }
  return true;
}

/** Takes one batch to every writer, and only then acknowledges it. */
async function carry(
  task: Task,
  pending: PendingBatch,
  steps: Steps,
  writers: Writers,
): Promise<Omit<Report, 'areas'>> {
  const facts: RowFacts = {
    isRepeat: (row) => pending.isRepeat(row),
    isOwed: (row) => task.owesAll || pending.wasRejected(row),
  };
  const start = performance.now();
  const passage = await steps(pending.batch, facts);
  const stepped = performance.now();
  const { fates, encodeTime, ...written } = await writers.write(pending.batch.length, passage, facts);
  const times = {
    reader: 0,
    steps: stepped - start,
    encoder: encodeTime,
    writer: performance.now() - stepped - encodeTime,
  };

  const sent = fates.counts;
  const collected = pending.acknowledge(fates.rejections, sent);
  // Rows that were held back or unreadable count alike for every writer.
  const { read, unchanged, rejected } = collected[0]!.counts;
  const unsent = {
    read: read - sent.read,
    unchanged: unchanged - sent.unchanged,
    rejected: rejected - sent.rejected,
  };
  for (const counts of Object.values(written.writers)) addTo(counts, unsent);
  return { ...written, collected, deleted: sent.deleted, steps: passage.counts, times };
}
