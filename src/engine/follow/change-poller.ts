import { isDeepStrictEqual } from 'node:util';
import { isToken, type Token } from '../../plugin/changes.js';
import { surveySource } from '../inspect/survey.js';
import type { StreamRun } from '../run/stream-run.js';
import { pauseFor, unlessStopped } from '../runtime/abort.js';

/** A stream with nothing new still has a turn this often, which keeps its token and `syncedThrough` fresh. */
export const MAX_IDLE_TIME = 10_000;

interface Watch {
  delay: number;
  /** When its last turn ended, and when one last wrote something. Both are `performance.now()`. */
  turnedAt: number;
  wroteAt: number;
  isCursor: boolean;
  hasNews(): Promise<boolean>;
}

/** Asks the source alone, and writes nothing. */
function probe({ inspection: { reader, stream, pipeline, survey }, state }: StreamRun): Watch['hasNews'] {
  const surveyAgain = (): ReturnType<typeof surveySource> =>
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

/** Tells when the streams that take their turns together are due for another. */
export class ChangePoller {
  private readonly watches = new Map<string, Watch>();
  private lookedAt = performance.now();

  constructor(private readonly stop: AbortSignal) {}

  /** Takes note of a stream that has finished its turn. */
  watch(run: StreamRun): void {
    const { result, inspection, state } = run;
    const now = performance.now();
    this.watches.set(result.stream, {
      delay: inspection.pipeline.incremental!.followDelay,
      turnedAt: now,
      wroteAt: result.written > 0 ? now : (this.watches.get(result.stream)?.wroteAt ?? now),
      isCursor: !isToken(state.watermark),
      hasNews: probe(run),
    });
  }

  /** Never rejects, and ends on a stop. A source that fails to answer is for the turn to wait out or report. */
  async wait(): Promise<void> {
    const watches = [...this.watches.values()];
    const delay = Math.min(...watches.map((watch) => watch.delay));
    try {
      do {
        await pauseFor(Math.max(0, this.lookedAt + delay - performance.now()), this.stop);
        this.lookedAt = performance.now();
      } while (!(await unlessStopped(Promise.all(watches.map(isDue)), this.stop)).includes(true));
    } catch {
      return;
    }
  }
}

async function isDue(watch: Watch): Promise<boolean> {
  const { turnedAt, wroteAt, isCursor } = watch;
  // Ties and late commits do not move a cursor's bound. They are looked for soon after a write, and then less often.
  const patience = Math.min(MAX_IDLE_TIME, isCursor ? turnedAt - wroteAt : Infinity);
  return performance.now() - turnedAt >= patience || watch.hasNews();
}
