import type { Json } from '../../plugin/helpers/json.js';
import type { StateReader } from '../../plugin/state/store.js';
import type { RunResult, Status, StreamResult } from '../runtime/result.js';

type Saved = Omit<RunResult, 'run' | 'state' | 'streams'> & {
  streams: Pick<StreamResult, 'stream' | 'status' | 'read' | 'written' | 'rejected' | 'watermark'>[];
};

/** A run in the history. One that is `running`, or whose process `died`, has no figures. */
export type RunEntry = Partial<Omit<Saved, 'status'>> & {
  run: number;
  startedAt: string;
  status: Status | 'running' | 'died';
};

const MOST_SAVED = 20;
export const ALL_RUNS = 10_000;

/** Bounded, so that a job of many streams keeps a small history. */
export function historyEntry(result: RunResult): Json {
  const { streams, warnings, error } = result;
  const eventful = streams.filter(
    (each) => streams.length <= MOST_SAVED || each.status !== 'succeeded' || each.written > 0,
  );
  const saved: Saved = {
    ...result,
    error: error?.slice(0, 4000) ?? null,
    warnings: warnings.slice(0, MOST_SAVED).map((warning) => warning.slice(0, 400)),
    streams: eventful.slice(0, MOST_SAVED).map(({ stream, status, read, written, rejected, watermark }) => ({
      stream,
      status,
      read,
      written,
      rejected,
      watermark,
    })),
  };
  return { ...saved, run: undefined, state: undefined };
}

/** Newest first. With `labels`, only the runs that name one of these streams, or no stream at all. */
export async function runHistory(
  store: StateReader,
  job: string,
  limit: number,
  labels?: readonly string[],
): Promise<RunEntry[]> {
  // The lock is asked before and after, or a run that begins or ends meanwhile would be taken for dead.
  const wasRunning = await store.holder(job);
  const records = await store.runs(job, labels === undefined ? limit : ALL_RUNS);
  const isRunning = (wasRunning ?? (await store.holder(job))) !== undefined;
  return records
    .map(({ id, startedAt, summary }, index): RunEntry => ({
      run: id,
      startedAt: new Date(startedAt).toISOString(),
      status: index === 0 && isRunning ? 'running' : 'died',
      ...(summary as Saved | null),
    }))
    .filter(
      ({ streams = [] }) =>
        labels === undefined || streams.length === 0 || streams.some(({ stream }) => labels.includes(stream)),
    )
    .slice(0, limit);
}

/** The word for how a run ended, or stands. */
export function statusText<Status extends string>({
  status,
  cancelled,
}: {
  status: Status;
  cancelled?: boolean;
}): Status | 'cancelled' {
  return cancelled ? 'cancelled' : status;
}
