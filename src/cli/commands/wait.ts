import { InvalidArgumentError, Option } from 'commander';
import { withCopyAccess } from '../../engine/commands/copied-state.js';
import { withStore } from '../../engine/commands/session.js';
import { streamsBehind, waitForSuccess, type WaitResult } from '../../engine/commands/wait.js';
import type { JobHeader } from '../../job/load.js';
import { statePath } from '../../job/state-path.js';
import { SyncError } from '../../plugin/errors.js';
import { formatDuration, formatList } from '../../plugin/helpers/text.js';
import { isChosen, parseLabel, READER_NODE, unknownName } from '../../plugin/state/label.js';
import type { StateTable } from '../../plugin/state/table.js';
import { readCopy } from '../../state/copy/records.js';
import { parseTime } from '../../state/cursor/cursor-text.js';
import { loadSuccesses, succeededThrough, type Successes } from '../../state/store/job-values.js';
import { type Call, EXIT } from '../call.js';
import { addAction, type Register } from '../command.js';
import { timeSpan } from '../flags/values.js';
import { JOB_HELP, loadHeader } from '../job-argument.js';

interface Flags {
  through: number;
  timeout: number;
}

const isoTime = (time: number | null | undefined): string | null =>
  typeof time === 'number' ? new Date(time).toISOString() : null;

function parseThrough(text: string): number {
  const time = text.trim().toLowerCase() === 'now' ? Date.now() : parseTime(text.trim(), 'UTC');
  if (time !== undefined) return time;
  throw new InvalidArgumentError(
    'It must be `now`, or a time such as 2026-01-31T06:00:00Z. Without a zone it is UTC.',
  );
}

function chooseStreams({ flags }: Call, job: JobHeader, successes: Successes): Successes {
  const readers = [READER_NODE, ...Object.keys(job.definition.data.nodes ?? {})];
  const streams = Object.entries(successes).map(([label, time]) => ({
    label,
    time,
    ...parseLabel(label, readers),
  }));
  const unknown = unknownName(streams, flags.stream);
  if (unknown !== undefined && streams.length > 0)
    throw SyncError.refused(
      `Job ${job.name} has no stream named ${unknown}.`,
      `Its streams are: ${formatList(Object.keys(successes))}.`,
    );
  return Object.fromEntries(
    streams.filter((each) => isChosen(each, flags.stream)).map(({ label, time }) => [label, time]),
  );
}

/** The state file answers for a job that keeps no copy. It is opened each time, since a first run may still create it. */
async function readSuccesses(call: Call, job: JobHeader, table: StateTable | undefined): Promise<Successes> {
  const own = await withStore(statePath(call.flags.state, job), { create: false }, (store) =>
    loadSuccesses(store, job.name),
  );
  const copy = await (table && readCopy(table, 'job'))?.catch((error: unknown) => {
    if (SyncError.from(error).kind !== 'refused' || Object.keys(own).length === 0) throw error;
  });
  return chooseStreams(call, job, copy?.job?.record.successes ?? own);
}

function explainTimeout({ successes, outage }: WaitResult, job: string, { through, timeout }: Flags): string {
  const behind = streamsBehind(successes, through).map(
    (label) => `${label} (${isoTime(successes[label]) ?? 'never synced'})`,
  );
  const known =
    behind.length > 0 ? `Still behind: ${formatList(behind)}.` : 'No run of it is known to have succeeded.';
  return `Job ${job} was not synced through ${isoTime(through)!} within ${formatDuration(timeout)}. ${outage?.message ?? known}`;
}

async function waitForJob(call: Call<Flags>): Promise<number> {
  const { flags, terminal, stop } = call;
  const job = await loadHeader(call, call.args[0]!);
  if (!job)
    throw SyncError.refused(
      `There is no job file named ${call.args[0]!}.`,
      "This command needs the job's file, and not just its name.",
    );
  const result = await withCopyAccess(job, stop, async (access) => {
    const table = await access?.open();
    return waitForSuccess({ ...flags, stop, read: () => readSuccesses(call, job, table) });
  });
  const syncedThrough = isoTime(succeededThrough(result.successes));
  const facts = { through: isoTime(flags.through), syncedThrough };
  if (result.isSynced) {
    terminal.success(job.name, facts, `${job.name}: synced through ${syncedThrough!}`);
    return EXIT.success;
  }
  const error = explainTimeout(result, job.name, flags);
  terminal.log('error', error);
  terminal.result({ job: job.name, status: 'failed', error, errorKind: 'permanent', ...facts }, '');
  return EXIT.failed;
}

export const wait: Register = (parent) => {
  const command = parent
    .command('wait')
    .description('wait until a run that was planned after a time has succeeded for every stream')
    .argument('<job>', JOB_HELP.file)
    .requiredOption('--through <time>', '`now`, or a time such as 2026-01-31T06:00:00Z', parseThrough)
    .addOption(
      new Option('--timeout <duration>', 'exit 1 after this long')
        .argParser(timeSpan)
        .default(600_000, '10m'),
    );

  addAction(command, 'streams', waitForJob);
};
