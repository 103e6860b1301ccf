import { formatProblem } from '../engine/runtime/result.js';
import { jobStatus, type StreamStatus } from '../engine/commands/status.js';
import { redactor } from '../job/secrets/redact.js';
import { SyncError } from '../plugin/errors.js';
import type { Board, Posting } from '../schedule/status.js';
import { cursorText } from '../state/cursor/cursor-text.js';
import type { JobDetail, JobReport, Overview, StreamReport } from './api.js';
import { type Facts, healthOf, worstFirst } from './health.js';
import { recentErrors, recentRejects, recentRuns } from './history.js';
import { redacted } from './redacted.js';

const RUNS_IN_OVERVIEW = 30;
const RUNS_IN_DETAIL = 60;

type Saved = Pick<Facts, 'running' | 'paused' | 'streams' | 'runs' | 'damage' | 'stateError'>;

function leastFresh(streams: StreamReport[]): string | null {
  const times = streams.filter((each) => !each.retired).map((each) => each.syncedThrough);
  return times.includes(null) ? null : (times.sort()[0] ?? null);
}

function streamReport(status: StreamStatus): StreamReport {
  const { stream, retired, watermark, watermarkAge, syncedThrough, unfinished, rejects } = status;
  const watermarkText = cursorText(watermark);
  return { stream, retired, watermark, watermarkText, watermarkAge, syncedThrough, unfinished, rejects };
}

/** Reads the board and the jobs' state into reports. All that it returns is redacted. */
export class Monitor {
  constructor(private readonly board: Board) {}

  async overview(): Promise<Overview> {
    const postings = await this.board.postings();
    const jobs = await Promise.all(postings.map((each) => this.report(each, RUNS_IN_OVERVIEW)));
    // A broken file has no redactor of its own, but is likely to share its secrets with the other jobs.
    const problems = redacted(this.board.problems(), (text) =>
      postings.reduce((result, { redact }) => redact(result), redactor({})(text)),
    );
    return { ...this.pulse(), jobs: jobs.sort(worstFirst), problems };
  }

  async detail(name: string): Promise<JobDetail | undefined> {
    const posting = (await this.board.postings()).find(({ job }) => job === name);
    if (!posting) return undefined;
    const { store, job, redact } = posting;
    const report = await this.report(posting, RUNS_IN_DETAIL);
    const [errors, rejects] =
      report.health === 'unreadable'
        ? [[], []]
        : await Promise.all([recentErrors(store, job), recentRejects(store, job)]);
    return { ...this.pulse(), ...report, ...redacted({ errors, rejects }, redact) };
  }

  private pulse(): Pick<Overview, 'now' | 'alive'> {
    return { now: new Date().toISOString(), alive: this.board.isAlive() };
  }

  private async report(posting: Posting, runCount: number): Promise<JobReport> {
    const { job, file, schedule, failures, error } = posting;
    const { damage, stateError, ...saved } = await this.saved(posting, runCount);
    const shown = {
      job,
      file,
      state: posting.store.location,
      schedule,
      intervalSeconds: posting.interval / 1000,
      nextRun: new Date(posting.nextRun).toISOString(),
      failures,
      syncedThrough: leastFresh(saved.streams),
      ...saved,
    };
    const fileProblem = this.board.problems().find((problem) => problem.job === job)?.message ?? null;
    const verdict = healthOf({ ...shown, error, stateError, fileProblem, damage }, Date.now());
    // The name stays whole: links and series go by it, and every log line has it.
    return { ...redacted({ ...shown, ...verdict }, posting.redact), job };
  }

  /** Never rejects, so that one bad state file hides no other job. */
  private async saved({ store, job }: Posting, runCount: number): Promise<Saved> {
    try {
      const { running, paused, streams, warnings } = await jobStatus(store, job);
      return {
        running,
        paused,
        streams: streams.map(streamReport),
        runs: await recentRuns(store, job, runCount),
        damage: warnings,
        stateError: null,
      };
    } catch (error) {
      const stateError = formatProblem(SyncError.from(error));
      return { running: null, paused: null, streams: [], runs: [], damage: [], stateError };
    }
  }
}
