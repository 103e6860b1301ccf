// The path of a batch: reader -> StateCollector -> channel -> steps -> writer -> acknowledgement -> report.
import { loadCollector } from '../job/plugins.js';
import { Batch } from '../plugin/batch.js';
import type { Pending, StateCollector } from '../plugin/collector.js';
import { SyncError } from '../plugin/errors.js';
import type { Reader } from '../plugin/reader.js';
import type { Sink } from '../plugin/writer.js';
import { Channel } from './channel.js';
import type { Nodes } from './nodes.js';
import { openSteps } from './steps.js';
import { BATCHES_PER_GENERATION, type Task, type TaskLink } from './task.js';
import { writeBatch } from './write-batch.js';

const CHANNEL_BYTES = 16 * 1024 * 1024;

/** Runs a task in this thread. The contract is that of `Executor.run`. */
export async function runTask(task: Task, nodes: Nodes, link: TaskLink, stop: AbortSignal): Promise<boolean> {
  const [reader, writer, collectors, steps] = await Promise.all([
    nodes.reader(task.reader),
    nodes.writer(task.writer),
    loadCollector(),
    openSteps(task),
  ]);
  if (stop.aborted) return false;
  const sink = await writer.open(task.layout, { ...task.sink, run: task.sink, revise: (change) => link.revise(change) });
  const channel = new Channel<Pending>(CHANNEL_BYTES);
  const abandon = (): void => {
    channel.abandon();
  };
  stop.addEventListener('abort', abandon);
  // Not awaited: a stop or a failed write must not wait for a read that hangs.
  produce(task, reader, collectors.open(task.collect), channel, link).then(
    (complete) => {
      if (complete) channel.end();
    },
    (error: unknown) => {
      channel.end({ error });
    },
  );
  try {
    await consume(channel, steps, sink, link);
    return channel.drained;
  } finally {
    stop.removeEventListener('abort', abandon);
    abandon();
  }
}

function batchesOf({ stream, input, selection }: Task, reader: Reader): AsyncIterable<Batch> | Batch[] {
  const documents = (keys: string[]): Batch => Batch.from(keys.map((key) => Buffer.from(key, 'base64')));
  if ('range' in input) return reader.read(stream, { ...input, ...selection });
  if ('until' in input) return reader.changes!.documents(stream, { ...input, ...selection });
  if ('deleted' in input) return [documents(input.deleted).deleting(() => true)];
  if (!reader.lookup) throw new SyncError('permanent', 'This reader cannot read documents by key.');
  return reader.lookup(stream, documents(input.keys), selection);
}

/** Resolves true if the reader came to its end. */
async function produce(
  task: Task,
  reader: Reader,
  collector: StateCollector,
  channel: Channel<Pending>,
  link: TaskLink,
): Promise<boolean> {
  let version = BigInt(task.generation) * BATCHES_PER_GENERATION;
  const limit = version + BATCHES_PER_GENERATION;
  for await (const batch of batchesOf(task, reader)) {
    if (version === limit)
      throw new SyncError('transient', 'The task has used up its versions, and needs new ones.');
    if (task.throttled) await link.admit(batch.length, batch.bytes.length);
    const pending = collector.see(batch.marked({ version: version++ }));
    if (!(await channel.push(pending, batch.bytes.length))) return false;
  }
  return true;
}

async function consume(
  channel: Channel<Pending>,
  steps: (batch: Batch) => Batch,
  sink: Sink,
  link: TaskLink,
): Promise<void> {
  let starved = 0;
  for await (const pending of channel) {
    const start = performance.now();
    const result = await writeBatch(sink, steps(pending.batch));
    const { deleted, rejections = [], converted = {}, warnings = [], encodeTime = 0 } = result;
    const times = {
      reader: channel.waited.consumer - starved,
      encoder: encodeTime,
      writer: performance.now() - start - encodeTime,
    };
    starved = channel.waited.consumer;
    link.report({ collected: pending.acknowledge(rejections), deleted, converted, warnings, times });
  }
}
