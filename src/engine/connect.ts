import { SyncError } from '../plugin/errors.js';
import { listed, nearest } from '../plugin/text.js';
import { type Context, look, retryPolicy } from './context.js';
import type { RetryPolicy } from './retry.js';

type Unopened = Omit<Context, 'store'>;

/** A server that has not answered once is more likely a wrong address than an outage, so say so soon. */
const FIRST_CONTACT_PATIENCE = 3000;

function firstContact(context: Unopened): RetryPolicy {
  const policy = retryPolicy(context, context.job.defaults.retry);
  return {
    ...policy,
    patience: FIRST_CONTACT_PATIENCE,
    onRetry: (error) => {
      context.observer.log('debug', context.job.redact(error.message));
    },
  };
}

/** Connects to the source, and names the streams that the command covers. */
export async function connectReader(context: Unopened): Promise<string[]> {
  const { job, nodes, options } = context;
  const reader = await nodes.reader(job.defaults.reader);
  const streams = await look(firstContact(context), () => reader.streams());
  if (options.stream === undefined) return streams;
  if (streams.includes(options.stream)) return [options.stream];
  const guess = nearest(options.stream, streams);
  throw SyncError.refused(
    `Job ${job.name} has no stream named ${options.stream}.`,
    guess ? `Did you mean ${guess}?` : `Its streams are: ${listed(streams)}.`,
  );
}

export async function connectWriter(context: Unopened): Promise<void> {
  const writer = await context.nodes.writer(context.job.defaults.writer);
  await look(firstContact(context), () => writer.connect());
}
