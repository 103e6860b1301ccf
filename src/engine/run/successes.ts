// Records through which time each stream has been synced by a run that succeeded. `sync wait` goes by this record.
//
// A stream's own `syncedThrough` would not do: it moves with the commit, and the audit or postSql may fail after that.
import { SyncError } from '../../plugin/errors.js';
import { parseLabel } from '../../plugin/state/label.js';
import { loadStream } from '../../state/store/revisions.js';
import { listStreams } from '../inspect/connect.js';
import type { StreamResult } from '../runtime/result.js';
import type { Coordinator } from './coordinator.js';

type Recorder = Pick<Coordinator, 'context' | 'stateManager' | 'startedAt'>;

/**
 * `labels` are the streams that the command covers, and `results` are those of some of them. It never rejects, because
 * the streams have succeeded with or without the record.
 */
export async function recordSuccesses(
  recorder: Recorder,
  labels: readonly string[],
  results: readonly StreamResult[],
): Promise<void> {
  const { job, observer, stop } = recorder.context;
  await record(recorder, labels, results).catch((error: unknown) => {
    const message = job.redact(SyncError.from(error).message);
    if (!stop.aborted) observer.log('warn', `\`sync wait\` will not know of this run. ${message}`);
  });
}

async function record(
  { context, stateManager, startedAt }: Recorder,
  labels: readonly string[],
  results: readonly StreamResult[],
): Promise<void> {
  const { job, store, options } = context;
  const succeeded = results.filter(({ status }) => status === 'succeeded');
  if (options.byKeyOnly || options.backfill || succeeded.length === 0) return;

  const all = options.stream === undefined ? labels : await listStreams({ ...context, options: {} });
  const readers = job.pipelines.map(({ reader }) => reader.name);
  const times = new Map<string, number | null>();
  for (const { stream } of succeeded) {
    const { state } = await loadStream(store, { job: job.name, ...parseLabel(stream, readers) });
    times.set(stream, state.syncedThrough);
  }
  await stateManager.updateSuccesses(startedAt, (saved) => {
    const known = new Map([...Object.entries(saved), ...times]);
    return Object.fromEntries(all.map((label) => [label, known.get(label) ?? null]));
  });
}
