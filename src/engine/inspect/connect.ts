// Connects to a job's servers, and lists its streams.
import { type JobNode, writersOf } from '../../job/job.js';
import { SyncError } from '../../plugin/errors.js';
import { closestMatch, formatList } from '../../plugin/helpers/text.js';
import { isChosen, labelOf, type StreamChoice, unknownName } from '../../plugin/state/label.js';
import type { StreamKey } from '../../plugin/state/store.js';
import { type Context, createRetryPolicy } from '../runtime/context.js';
import { type RetryPolicy, retryReadOnly } from '../runtime/retry.js';

/** The state file is not open yet when a command connects. */
export type ConnectContext = Omit<Context, 'store'>;

type StreamName = Omit<StreamKey, 'job'>;

/** If a server has never answered, a wrong address is more likely than an outage. So the user is told soon. */
const FIRST_CONTACT_DEADLINE = 3000;

export function firstContactPolicy(context: ConnectContext): RetryPolicy {
  return {
    ...createRetryPolicy(context, context.job.retry),
    deadline: FIRST_CONTACT_DEADLINE,
    onRetry: (error) => {
      context.observer.log('debug', context.job.redact(error.message));
    },
  };
}

/** Connects to all the job's servers, and returns the labels of the streams that the command covers. */
export async function connect(context: ConnectContext): Promise<string[]> {
  const writers = writersOf(context.job.nodes).map((node) => connectWriter(context, node));
  const [labels] = await Promise.all([listStreams(context), ...writers]);
  return labels;
}

/** Like `connect`, for the sources alone. */
export async function listStreams(context: ConnectContext): Promise<string[]> {
  const streams = await Promise.all(
    context.job.pipelines.map(({ reader }) => connectReader(context, reader)),
  );
  return chooseStreams(context.job.name, streams.flat(), context.options.stream);
}

export async function connectReader(context: ConnectContext, { name, spec }: JobNode): Promise<StreamName[]> {
  const reader = await context.plugins.reader(spec);
  const streams = await retryReadOnly(firstContactPolicy(context), () => reader.streams());
  return streams.map((stream) => ({ node: name, stream }));
}

export async function connectWriter(context: ConnectContext, { spec }: JobNode): Promise<void> {
  const writer = await context.plugins.writer(spec);
  await retryReadOnly(firstContactPolicy(context), async () => writer.connect?.());
}

/** Returns the labels of the chosen streams, and refuses a name that the job does not have. */
export function chooseStreams(job: string, streams: StreamName[], choice: StreamChoice): string[] {
  if (Array.isArray(choice) && choice.length === 0)
    throw SyncError.refused(
      'The option `stream` is an empty list.',
      'Name a stream, or leave the option out.',
    );
  const unknown = unknownName(streams, choice);
  if (unknown === undefined) return streams.filter((each) => isChosen(each, choice)).map(labelOf);

  const labels = streams.map(labelOf);
  const guess = closestMatch(unknown, labels);
  throw SyncError.refused(
    `Job ${job} has no stream named ${unknown}.`,
    guess ? `Did you mean ${guess}?` : `Its streams are: ${formatList(labels)}.`,
  );
}
