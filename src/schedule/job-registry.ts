import { readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isBundle } from '../bundle/recognize.js';
import type { Observer } from '../engine/runtime/context.js';
import { formatProblem } from '../engine/runtime/result.js';
import type { Job } from '../job/job.js';
import { loadJob } from '../job/load.js';
import { absolute, isUrl, shownUrl } from '../job/file/location.js';
import { redactor } from '../job/secrets/redact.js';
import type { Variables } from '../job/variables.js';
import { SyncError } from '../plugin/errors.js';
import type { FileProblem } from './status.js';
import type { ScheduledJob } from './timetable.js';

interface Entry {
  /** The last version that could be loaded, and its files as they were just before. */
  job?: Job;
  stamp?: string;
  problem?: string;
}

/** A URL's never changes, so its job is fetched only until it has loaded. */
function stampOf(files: readonly string[]): string {
  const stats = files.map((file) => (isUrl(file) ? undefined : statSync(file, { throwIfNoEntry: false })));
  return JSON.stringify(stats.map((stat) => [stat?.ino, stat?.size, stat?.ctimeMs]));
}

function jobFilesIn(path: string): string[] {
  if (isUrl(path) || isBundle(path) || !statSync(path, { throwIfNoEntry: false })?.isDirectory())
    return [path];
  const names = readdirSync(path).filter((name) => /^[^.].*\.(ya?ml|json)$/i.test(name));
  return names.sort().map((name) => join(path, name));
}

/** The scheduled jobs in some files and folders, as they change. */
export class Roster {
  jobs: ScheduledJob[] = [];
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
    const files = new Set(this.paths.flatMap((path) => this.list(absolute(path))));
    // Those known before come first, so that a newcomer cannot take a job's name.
    const ordered = new Set([...[...this.entries.keys()].filter((file) => files.has(file)), ...files]);
    const entries = new Map<string, Entry>();
    for (const file of ordered) entries.set(file, await this.load(file));
    this.entries = entries;

    const before = { jobs: this.jobs, problems: this.problems };
    this.sort();
    this.announce(before);
  }

  /** A folder that cannot be read keeps the files it had. It is listed too, so that its fault is reported. */
  private list(path: string): string[] {
    try {
      return jobFilesIn(path);
    } catch {
      return [path, ...[...this.entries.keys()].filter((file) => dirname(file) === path)];
    }
  }

  private async load(file: string): Promise<Entry> {
    const entry = this.entries.get(file) ?? {};
    try {
      const stamp = stampOf(entry.job?.definition.files ?? [file]);
      if (stamp === entry.stamp) return entry;
      const job = await this.loadFile(file, this.parameters);
      const isSame = JSON.stringify(job.definition) === JSON.stringify(entry.job?.definition);
      return { job: isSame ? entry.job : job, stamp };
    } catch (error) {
      return { job: entry.job, problem: redactor({})(formatProblem(SyncError.from(error))) };
    }
  }

  private sort(): void {
    const bases = new Set(
      [...this.entries.values()].flatMap(({ job }) => job?.definition.files.slice(0, -1)),
    );
    const jobs = new Map<string, ScheduledJob>();
    this.problems = [];
    for (const [location, { job, problem }] of this.entries) {
      const file = isUrl(location) ? shownUrl(location) : location;
      const twin = job?.schedule && jobs.get(job.name);
      if (job?.schedule && !twin) jobs.set(job.name, job as ScheduledJob);
      const message = twin
        ? `${file} and ${twin.file} both name the job ${twin.name}. Give one of them another \`name\`.`
        : problem;
      // A file that others extend need not be a whole job.
      if (message !== undefined && (job || !bases.has(file)))
        this.problems.push({ file, job: job?.schedule && !twin ? job.name : null, message });
    }
    this.jobs = [...jobs.values()];
  }

  private announce(before: Pick<Roster, 'jobs' | 'problems'>): void {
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
