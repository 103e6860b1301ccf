// Builds the answers of the JSON API from the scheduler's status and the jobs' state files. All of them are redacted.
import { runHistory, statusText } from '../engine/commands/history.js';
import { jobStatus, type StreamStatus } from '../engine/commands/status.js';
import { formatProblem } from '../engine/runtime/findings.js';
import { publicParts, publicRejectKey } from '../state/store/reject-format.js';
import { entryId } from '../engine/runtime/schema-changes.js';
import { mapTexts } from '../job/json-tree.js';
import { type Redact, redactor } from '../job/secrets/redact.js';
import { SyncError } from '../plugin/errors.js';
import type { Json } from '../plugin/helpers/json.js';
import { labelOf } from '../plugin/state/label.js';
import type { StateReader } from '../plugin/state/store.js';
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
  SchemaChangeReport,
  StreamReport,
} from './api.js';
import { DIED, type HealthInputs, judgeHealth, worstFirst } from './health.js';

const RUNS_IN_OVERVIEW = 30;
const RUNS_IN_DETAIL = 60;
const RUNS_SEARCHED = 1000;
const MAX_ERRORS = 10;
const MAX_SCHEMA_CHANGES = 50;
const MAX_REJECTS = 50;

type Saved = Pick<HealthInputs, 'running' | 'paused' | 'streams' | 'runs' | 'damage' | 'stateError'>;

/** Times are not redacted, because a password such as 2026 would garble every date. */
const TIME = /^\d{4}-\d\d-\d\dT[\d:.]{8,12}Z$/;

/** A copy of plain data, with every text in it redacted. */
function redactData<Data>(data: Data, redact: Redact): Data {
  return mapTexts(data as Json, (text) => (TIME.test(text) ? text : redact(text))) as Data;
}

function oldest(streams: StreamReport[], time: 'syncedThrough' | 'verifiedThrough'): string | null {
  const times = streams.filter((each) => !each.retired).map((each) => each[time]);
  return times.includes(null) ? null : (times.sort()[0] ?? null);
}

function streamReport(status: StreamStatus): StreamReport {
  const { stream, retired, watermark, watermarkAge, syncedThrough, unfinished, rejects } = status;
  const { audited, verifiedThrough, verifyingSince } = status;
  const watermarkText = cursorText(watermark);
  return {
    stream,
    retired,
    watermark,
    watermarkText,
    watermarkAge,
    syncedThrough,
    audited,
    verifiedThrough,
    verifyingSince,
    unfinished,
    rejects,
  };
}

async function readRuns(store: StateReader, job: string, limit: number): Promise<RunReport[]> {
  return (await runHistory(store, job, limit)).map((entry) => ({
    run: entry.run,
    status: statusText(entry),
    startedAt: entry.startedAt,
    seconds: entry.seconds ?? null,
    read: entry.read ?? null,
    written: entry.written ?? null,
    rejected: entry.rejected ?? null,
    audit: entry.audit ?? null,
    schemaChanges: entry.schemaChanges ?? [],
    schemaChangeCount: entry.schemaChangeCount ?? 0,
    error: entry.status === 'died' ? DIED : (entry.error ?? null),
    warnings: entry.warnings ?? [],
  }));
}

function groupErrors(history: RunReport[]): ErrorReport[] {
  const errors = new Map<string, ErrorReport>();
  for (const { error, startedAt } of history) {
    if (error === null) continue;
    const { runs = 0, last = startedAt } = errors.get(error) ?? {};
    errors.set(error, { error, runs: runs + 1, first: startedAt, last });
  }
  return [...errors.values()].slice(0, MAX_ERRORS);
}

function groupSchemaChanges(history: RunReport[]): SchemaChangeReport[] {
  const reports = new Map<string, SchemaChangeReport>();
  for (const { schemaChanges, startedAt } of history) {
    for (const change of schemaChanges) {
      const later = reports.get(entryId(change));
      if (!later) {
        reports.set(entryId(change), { ...change, runs: 1, first: startedAt, last: startedAt });
        continue;
      }
      later.runs++;
      later.first = startedAt;
      if (later.change === 'overflowed' && change.change === 'overflowed') later.count += change.count;
    }
  }
  return [...reports.values()].slice(0, MAX_SCHEMA_CHANGES);
}

/** The documents and the full reasons are left to `sync rejects list`, which needs access to the state file. */
async function readRejects(store: StateReader, job: string): Promise<RejectReport[]> {
  const all: RejectReport[] = [];
  for (const stream of await store.streams(job)) {
    const disclosure = await loadDisclosure(store, stream);
    for (const reject of await store.recentRejects(stream, MAX_REJECTS)) {
      const { field, summary: reason } = publicParts(reject);
      const key = publicRejectKey(reject, disclosure);
      const time = new Date(reject.time).toISOString();
      all.push({ stream: labelOf(stream), key, field, reason, blocking: reject.status === 'new', time });
    }
  }
  return all.sort((a, b) => Date.parse(b.time) - Date.parse(a.time)).slice(0, MAX_REJECTS);
}

/** Never rejects, so that one bad state file hides no other job. */
async function readSaved({ store, job }: ScheduledJob, runCount: number): Promise<Saved> {
  try {
    const { running, paused, streams, warnings: damage } = await jobStatus(store, job);
    const runs = await readRuns(store, job, runCount);
    return { running, paused, streams: streams.map(streamReport), runs, damage, stateError: null };
  } catch (error) {
    const stateError = formatProblem(SyncError.from(error));
    return { running: null, paused: null, streams: [], runs: [], damage: [], stateError };
  }
}

async function readJob(
  scheduler: SchedulerStatus,
  scheduled: ScheduledJob,
  runCount: number,
): Promise<JobReport> {
  const { job, file, schedule, failures, error } = scheduled;
  const { damage, stateError, ...saved } = await readSaved(scheduled, runCount);
  const shown = {
    job,
    file,
    state: scheduled.store.location,
    schedule,
    intervalSeconds: scheduled.interval / 1000,
    nextRun: new Date(scheduled.nextRun).toISOString(),
    failures,
    syncedThrough: oldest(saved.streams, 'syncedThrough'),
    verifiedThrough: oldest(saved.streams, 'verifiedThrough'),
    ...saved,
  };
  const fileProblem = scheduler.problems().find((problem) => problem.job === job)?.message ?? null;
  const verdict = judgeHealth({ ...shown, error, stateError, fileProblem, damage }, Date.now());
  // The name is not redacted. Links and metrics depend on it, and every log line shows it anyway.
  return { ...redactData({ ...shown, ...verdict }, scheduled.redact), job };
}

function liveness(scheduler: SchedulerStatus): Pick<Overview, 'now' | 'alive'> {
  return { now: new Date().toISOString(), alive: scheduler.isAlive() };
}

export async function readOverview(scheduler: SchedulerStatus): Promise<Overview> {
  const scheduledJobs = await scheduler.scheduledJobs();
  const jobs = await Promise.all(scheduledJobs.map((each) => readJob(scheduler, each, RUNS_IN_OVERVIEW)));
  // A broken file has no redactor of its own, but is likely to share its secrets with the other jobs.
  const problems = redactData(scheduler.problems(), (text) =>
    scheduledJobs.reduce((result, { redact }) => redact(result), redactor({})(text)),
  );
  return { ...liveness(scheduler), jobs: jobs.sort(worstFirst), problems };
}

export async function readDetail(scheduler: SchedulerStatus, name: string): Promise<JobDetail | undefined> {
  const scheduled = (await scheduler.scheduledJobs()).find(({ job }) => job === name);
  if (!scheduled) return undefined;
  const { store, job, redact } = scheduled;
  const report = await readJob(scheduler, scheduled, RUNS_IN_DETAIL);
  const isReadable = report.health !== 'unreadable';
  const history = isReadable ? await readRuns(store, job, RUNS_SEARCHED) : [];
  const [errors, schemaChanges] = [groupErrors(history), groupSchemaChanges(history)];
  const rejects = isReadable ? await readRejects(store, job) : [];
  return { ...liveness(scheduler), ...report, ...redactData({ errors, schemaChanges, rejects }, redact) };
}
