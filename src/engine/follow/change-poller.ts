import { isDeepStrictEqual } from 'node:util';
import { isToken, type Token } from '../../plugin/changes.js';
import { type SourceSurvey, surveySource } from '../inspect/survey.js';
import type { StreamRun } from '../run/stream-run.js';
import { pauseFor, unlessStopped } from '../runtime/abort.js';

/** A stream with no changes still gets an iteration this often, which keeps its token and `syncedThrough` fresh. */
export const MAX_IDLE_TIME = 10_000;

type FinishedRun = Pick<StreamRun, 'result' | 'inspection' | 'state'>;

interface WatchedStream {
  delay: number;
  /** When an iteration last wrote something, as `performance.now()`. */
  wroteAt: number;
  /** When the next iteration is due even without changes. */
  dueAt: number;
  hasChanges(): Promise<boolean>;
}

/** Returns a function that asks the source whether anything has changed since the run. It writes nothing. */
function createProbe({ inspection, state }: FinishedRun): () => Promise<boolean> {
  const { reader, stream, pipeline, survey } = inspection;
  const surveyAgain = (): Promise<SourceSurvey> =>
    surveySource(reader, stream.name, pipeline.incremental, state);
  if (!isToken(state.watermark))
    return async () => !isDeepStrictEqual((await surveyAgain()).cursor?.bound, survey.cursor?.bound);

  let from = state.watermark;
  return async () => {
    const request = { from, until: (await surveyAgain()).token!, batchLimit: { records: 1 } };
    for await (const keys of reader.changes!.keys(stream.name, request)) {
      if (keys.length > 0) return true;
      from = (keys.marks.position as Token | undefined) ?? from;
    }
    return false;
  };
}

/** Tells when a group of streams is due for its next iteration. */
export class ChangePoller {
  private readonly streams = new Map<string, WatchedStream>();
  private polledAt = performance.now();

  constructor(private readonly stop: AbortSignal) {}

  /** Call this when a stream has finished an iteration. */
  watch(run: FinishedRun): void {
    const { result, inspection, state } = run;
    const now = performance.now();
    const wroteAt = result.written > 0 ? now : (this.streams.get(result.stream)?.wroteAt ?? now);
    // Ties and late commits do not move a cursor's bound, so the probe cannot see them. An iteration looks for them soon
    // after a write, and then less and less often.
    const idleTime = isToken(state.watermark) ? MAX_IDLE_TIME : Math.min(MAX_IDLE_TIME, now - wroteAt);
    const delay = inspection.pipeline.incremental!.followDelay;
    this.streams.set(result.stream, { delay, wroteAt, dueAt: now + idleTime, hasChanges: createProbe(run) });
  }

  /** Never rejects. It also ends on a stop, and on an error of the source, which the iteration then retries or reports. */
  async wait(): Promise<void> {
    const streams = [...this.streams.values()];
    const delay = Math.min(...streams.map((stream) => stream.delay));
    const isDue = async (stream: WatchedStream): Promise<boolean> =>
      performance.now() >= stream.dueAt || stream.hasChanges();
    try {
      do {
        await pauseFor(Math.max(0, this.polledAt + delay - performance.now()), this.stop);
        this.polledAt = performance.now();
      } while (!(await unlessStopped(Promise.all(streams.map(isDue)), this.stop)).includes(true));
    } catch {
      return;
    }
  }
}
