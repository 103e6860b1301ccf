// Builds the answers of the JSON API from the scheduler's status and the jobs' state files.
import { runHistory, statusText } from '../engine/commands/history.js';
import { jobStatus, type StreamStatus } from '../engine/commands/status.js';
import { formatProblem } from '../engine/runtime/findings.js';
import { publicParts, publicRejectKey } from '../engine/runtime/reject-format.js';
import { mapTexts } from '../job/json-tree.js';
import { type Redact, redactor } from '../job/secrets/redact.js';
import { SyncError } from '../plugin/errors.js';
import type { Json } from '../plugin/helpers/json.js';
import { labelOf } from '../plugin/state/label.js';
import type { StateStore } from '../plugin/state/store.js';
import type { ScheduledJob, SchedulerStatus } from '../schedule/status.js';
import { cursorText } from '../state/cursor/cursor-text.js';
import { loadDisclosure } from '../state/store/disclosure.js';
import type {
  ErrorReport,
  JobDetail,
  JobReport,
  Overview,
  RejectReport,
  RunReport,
  StreamReport,
} from './api.js';
import { DIED, type HealthInputs, judgeHealth, worstFirst } from './health.js';

const RUNS_IN_OVERVIEW = 30;
const RUNS_IN_DETAIL = 60;
const RUNS_SEARCHED_FOR_ERRORS = 1000;
const MOST_ERRORS = 10;
const MOST_REJECTS = 50;

type Saved = Pick<HealthInputs, 'running' | 'paused' | 'streams' | 'runs' | 'damage' | 'stateError'>;

/** Times are not redacted, because a password such as 2026 would garble every date. */
const TIME = /^\d{4}-\d\d-\d\dT[\d:.]{8,12}Z$/;

/** A copy of plain data, with every text in it redacted. */
function redactData<Data>(data: Data, redact: Redact): Data {
  return mapTexts(data as Json, (text) => (TIME.test(text) ? text : redact(text))) as Data;
}

function leastFresh(streams: StreamReport[]): string | null {
  const times = streams.filter((each) => !each.retired).map((each) => each.syncedThrough);
  return times.includes(null) ? null : (times.sort()[0] ?? null);
}

function streamReport(status: StreamStatus): StreamReport {
  const { stream, retired, watermark, watermarkAge, syncedThrough, unfinished, rejects } = status;
  const watermarkText = cursorText(watermark);
  return { stream, retired, watermark, watermarkText, watermarkAge, syncedThrough, unfinished, rejects };
}

async function readRuns(store: StateStore, job: string, limit: number): Promise<RunReport[]> {
  return (await runHistory(store, job, limit)).map((entry) => ({
    run: entry.run,
    status: statusText(entry),
    startedAt: entry.startedAt,
    seconds: entry.seconds ?? null,
    read: entry.read ?? null,
    written: entry.written ?? null,
    rejected: entry.rejected ?? null,
    error: entry.status === 'died' ? DIED : (entry.error ?? null),
    warnings: entry.warnings ?? [],
  }));
}

async function readErrors(store: StateStore, job: string): Promise<ErrorReport[]> {
  const errors = new Map<string, ErrorReport>();
  for (const { error, startedAt } of await readRuns(store, job, RUNS_SEARCHED_FOR_ERRORS)) {
    if (error === null) continue;
    const { runs = 0, last = startedAt } = errors.get(error) ?? {};
    errors.set(error, { error, runs: runs + 1, first: startedAt, last });
  }
  return [...errors.values()].slice(0, MOST_ERRORS);
}

/** The documents and the full reasons are left to `sync rejects list`, which needs access to the state file. */
async function readRejects(store: StateStore, job: string): Promise<RejectReport[]> {
  const byStream = await Promise.all(
    (await store.streams(job)).map(async (key) => {
      const disclosure = await loadDisclosure(store, key);
      const rejects = await store.recentRejects(key, MOST_REJECTS);
      return rejects.map((reject) => ({ stream: labelOf(key), reject, disclosure }));
    }),
  );
  return byStream
    .flat()
    .sort((a, b) => b.reject.time - a.reject.time)
    .slice(0, MOST_REJECTS)
    .map(({ stream, reject, disclosure }) => {
      const { field, summary } = publicParts(reject);
      return {
        stream,
        key: publicRejectKey(reject, disclosure),
        field,
        reason: summary,
        blocking: reject.status === 'new',
        time: new Date(reject.time).toISOString(),
      };
    });
}

/** Everything that this class returns is redacted. */
export class Reports {
  constructor(private readonly scheduler: SchedulerStatus) {}

  async overview(): Promise<Overview> {
    const scheduledJobs = await this.scheduler.scheduledJobs();
    const jobs = await Promise.all(scheduledJobs.map((each) => this.report(each, RUNS_IN_OVERVIEW)));
    // A broken file has no redactor of its own, but is likely to share its secrets with the other jobs.
    const problems = redactData(this.scheduler.problems(), (text) =>
      scheduledJobs.reduce((result, { redact }) => redact(result), redactor({})(text)),
    );
    return { ...this.liveness(), jobs: jobs.sort(worstFirst), problems };
  }

  async detail(name: string): Promise<JobDetail | undefined> {
    const scheduled = (await this.scheduler.scheduledJobs()).find(({ job }) => job === name);
    if (!scheduled) return undefined;
    const { store, job, redact } = scheduled;
    const report = await this.report(scheduled, RUNS_IN_DETAIL);
    const [errors, rejects] =
      report.health === 'unreadable'
        ? [[], []]
        : await Promise.all([readErrors(store, job), readRejects(store, job)]);
    return { ...this.liveness(), ...report, ...redactData({ errors, rejects }, redact) };
  }

  private liveness(): Pick<Overview, 'now' | 'alive'> {
    return { now: new Date().toISOString(), alive: this.scheduler.isAlive() };
  }

  private async report(scheduled: ScheduledJob, runCount: number): Promise<JobReport> {
    const { job, file, schedule, failures, error } = scheduled;
    const { damage, stateError, ...saved } = await this.readSaved(scheduled, runCount);
    const shown = {
      job,
      file,
      state: scheduled.store.location,
      schedule,
      intervalSeconds: scheduled.interval / 1000,
      nextRun: new Date(scheduled.nextRun).toISOString(),
      failures,
      syncedThrough: leastFresh(saved.streams),
      ...saved,
    };
    const fileProblem = this.scheduler.problems().find((problem) => problem.job === job)?.message ?? null;
    const verdict = judgeHealth({ ...shown, error, stateError, fileProblem, damage }, Date.now());
    // The name is not redacted. Links and metrics depend on it, and every log line shows it anyway.
    return { ...redactData({ ...shown, ...verdict }, scheduled.redact), job };
  }

  /** Never rejects, so that one bad state file hides no other job. */
  private async readSaved({ store, job }: ScheduledJob, runCount: number): Promise<Saved> {
    try {
      const { running, paused, streams, warnings } = await jobStatus(store, job);
      return {
        running,
        paused,
        streams: streams.map(streamReport),
        runs: await readRuns(store, job, runCount),
        damage: warnings,
        stateError: null,
      };
    } catch (error) {
      const stateError = formatProblem(SyncError.from(error));
      return { running: null, paused: null, streams: [], runs: [], damage: [], stateError };
    }
  }
}
