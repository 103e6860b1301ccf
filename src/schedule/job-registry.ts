import { readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isBundle } from '../bundle/recognize.js';
import type { Observer } from '../engine/runtime/context.js';
import { formatProblem } from '../engine/runtime/findings.js';
import { absoluteLocation, displayUrl, isUrl } from '../job/file/location.js';
import type { Job } from '../job/job.js';
import { loadJob } from '../job/load.js';
import { redactor } from '../job/secrets/redact.js';
import { secretFilesIn, type Variables } from '../job/variables.js';
import { SyncError } from '../plugin/errors.js';
import type { FileProblem } from './status.js';
import type { JobWithSchedule } from './ticks.js';

interface Entry {
  /** The last version that could be loaded. */
  job?: Job;
  /** The stamp of its files, from just before they were loaded. */
  stamp?: string;
  problem?: string;
}

/** A text that changes when one of the files does. A URL's stamp is constant, so its job is fetched only until it loads. */
function readStamp(files: readonly string[]): string {
  const stats = files.map((file) => (isUrl(file) ? undefined : statSync(file, { throwIfNoEntry: false })));
  return JSON.stringify(stats.map((stat) => [stat?.ino, stat?.size, stat?.ctimeMs]));
}

/** The secret files count too, because the scheduler's own copy of a job hides secrets and calls hooks after a crash. */
function filesOf({ definition }: Job): string[] {
  return [...definition.files, ...secretFilesIn(definition.data)];
}

function contentOf(job: Job | undefined): string {
  return JSON.stringify([job?.definition, job?.variables]);
}

function listJobFiles(path: string): string[] {
  if (isUrl(path) || isBundle(path) || !statSync(path, { throwIfNoEntry: false })?.isDirectory())
    return [path];
  const names = readdirSync(path).filter((name) => /^[^.].*\.(ya?ml|json)$/i.test(name));
  return names.sort().map((name) => join(path, name));
}

/** Keeps the list of scheduled jobs up to date with some files and folders. */
export class JobRegistry {
  jobs: JobWithSchedule[] = [];
  problems: FileProblem[] = [];
  private entries = new Map<string, Entry>();

  constructor(
    private readonly paths: readonly string[],
    private readonly parameters: Variables,
    private readonly log: Observer['log'],
    private readonly loadFile: (file: string, parameters: Variables) => Promise<Job> = loadJob,
  ) {}

  /** Loads what has changed. A file that no longer loads keeps its last version. */
  async refresh(): Promise<void> {
    const files = new Set(this.paths.flatMap((path) => this.list(absoluteLocation(path))));
    // Known files come first, so that a new file cannot take the name of a scheduled job.
    const ordered = new Set([...[...this.entries.keys()].filter((file) => files.has(file)), ...files]);
    const entries = new Map<string, Entry>();
    for (const file of ordered) entries.set(file, await this.load(file));
    this.entries = entries;

    const before = { jobs: this.jobs, problems: this.problems };
    this.collectJobs();
    this.logChanges(before);
  }

  /** A folder that cannot be read keeps the files that it had. The folder itself is listed too, so that its error is reported. */
  private list(path: string): string[] {
    try {
      return listJobFiles(path);
    } catch {
      return [path, ...[...this.entries.keys()].filter((file) => dirname(file) === path)];
    }
  }

  private async load(file: string): Promise<Entry> {
    const entry = this.entries.get(file) ?? {};
    try {
      const stamp = readStamp(entry.job ? filesOf(entry.job) : [file]);
      if (stamp === entry.stamp) return entry;
      const job = await this.loadFile(file, this.parameters);
      const isSame = contentOf(job) === contentOf(entry.job);
      return { job: isSame ? entry.job : job, stamp };
    } catch (error) {
      return { job: entry.job, problem: redactor({})(formatProblem(SyncError.from(error))) };
    }
  }

  private collectJobs(): void {
    const bases = new Set(
      [...this.entries.values()].flatMap(({ job }) => job?.definition.files.slice(0, -1)),
    );
    const jobs = new Map<string, JobWithSchedule>();
    this.problems = [];
    for (const [location, { job, problem }] of this.entries) {
      const file = isUrl(location) ? displayUrl(location) : location;
      const duplicate = job?.schedule && jobs.get(job.name);
      if (job?.schedule && !duplicate) jobs.set(job.name, job as JobWithSchedule);
      const message = duplicate
        ? `${file} and ${duplicate.file} both name the job ${duplicate.name}. Give one of them another \`name\`.`
        : problem;
      // A file that others extend need not be a whole job.
      if (message !== undefined && (job || !bases.has(file)))
        this.problems.push({ file, job: job?.schedule && !duplicate ? job.name : null, message });
    }
    this.jobs = [...jobs.values()];
  }

  private logChanges(before: Pick<JobRegistry, 'jobs' | 'problems'>): void {
    const has = (jobs: readonly Job[], { name }: Job): boolean => jobs.some((job) => job.name === name);
    for (const job of this.jobs.filter((each) => !before.jobs.includes(each)))
      this.log('info', `${has(before.jobs, job) ? 'Reloaded' : 'Loaded'} ${job.file}.`, { job: job.name });
    for (const job of before.jobs.filter((each) => !has(this.jobs, each)))
      this.log('warn', `${job.file} is no longer scheduled.`, { job: job.name });
    for (const { file, job, message } of this.problems) {
      if (before.problems.some((each) => each.file === file && each.message === message)) continue;
      const outcome = job === null ? 'It is not scheduled.' : `${job} goes on as it was before.`;
      this.log('warn', `${message}\n${outcome}`, { file });
    }
  }
}
