import { type JobNode, writersOf } from '../../job/job.js';
import { SyncError } from '../../plugin/errors.js';
import { isChosen, labelOf, unknownName } from '../../plugin/state/label.js';
import type { StreamKey } from '../../plugin/state/store.js';
import { formatList, closestMatch } from '../../plugin/helpers/text.js';
import { type Context, look, retryPolicy } from '../runtime/context.js';
import type { RetryPolicy } from '../runtime/retry.js';

type Unopened = Omit<Context, 'store'>;
type Source = Omit<StreamKey, 'job'>;

/** A server that has not answered once is more likely a wrong address than an outage, so say so soon. */
const FIRST_CONTACT_PATIENCE = 3000;

export function firstContact(context: Unopened): RetryPolicy {
  const policy = retryPolicy(context, context.job.retry);
  return {
    ...policy,
    patience: FIRST_CONTACT_PATIENCE,
    onRetry: (error) => {
      context.observer.log('debug', context.job.redact(error.message));
    },
  };
}

/** Connects to one source, and gives its streams. */
export async function streamsOf(context: Unopened, { name, spec }: JobNode): Promise<Source[]> {
  const reader = await context.nodes.reader(spec);
  const streams = await look(firstContact(context), () => reader.streams());
  return streams.map((stream) => ({ node: name, stream }));
}

/** The labels of those that the command covers. */
export function chosenAmong({ job, options }: Unopened, streams: Source[]): string[] {
  if (Array.isArray(options.stream) && options.stream.length === 0)
    throw SyncError.refused(
      'The option `stream` is an empty list.',
      'Name a stream, or leave the option out.',
    );
  const unknown = unknownName(streams, options.stream);
  if (unknown === undefined) return streams.filter((each) => isChosen(each, options.stream)).map(labelOf);

  const labels = streams.map(labelOf);
  const guess = closestMatch(unknown, labels);
  throw SyncError.refused(
    `Job ${job.name} has no stream named ${unknown}.`,
    guess ? `Did you mean ${guess}?` : `Its streams are: ${formatList(labels)}.`,
  );
}

/** Connects to the sources, and gives the labels of the streams that the command covers. */
export async function connectReaders(context: Unopened): Promise<string[]> {
  const streams = await Promise.all(context.job.pipelines.map(({ reader }) => streamsOf(context, reader)));
  return chosenAmong(context, streams.flat());
}

export async function connectWriter(context: Unopened, { spec }: JobNode): Promise<void> {
  const writer = await context.nodes.writer(spec);
  await look(firstContact(context), async () => writer.connect?.());
}

/** Connects to all the job's servers, and gives what `connectReaders` does. */
export async function connect(context: Unopened): Promise<string[]> {
  const writers = writersOf(context.job.nodes).map((node) => connectWriter(context, node));
  const [labels] = await Promise.all([connectReaders(context), ...writers]);
  return labels;
}
