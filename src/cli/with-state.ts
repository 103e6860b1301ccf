// For commands that need a job's state, and not its servers.
import { withStore } from '../engine/run-job.js';
import { DEFAULT_LOCK_TIMEOUT } from '../job/schema.js';
import { statePath } from '../job/state-path.js';
import { SyncError } from '../plugin/errors.js';
import { labelOf } from '../plugin/label.js';
import type { Lease, RevisionReason, StateStore } from '../plugin/store.js';
import { listed, nearest } from '../plugin/text.js';
import { cursorJson, cursorText } from '../state/cursor-text.js';
import { changeTo, type Edit, type Loaded, loadStreams } from '../state/ledger.js';
import type { Call } from './command.js';
import { facts } from './format.js';
import { headerOf } from './job-argument.js';

export interface JobState {
  job: string;
  store: StateStore;
}

/** Opens the state of the job that the first argument names, by its file or its name. */
export async function withJobState<Result>(
  call: Call,
  command: (state: JobState) => Promise<Result>,
  { create = false } = {},
): Promise<Result> {
  const [argument = ''] = call.args;
  const header = await headerOf(call, argument);
  return withStore(statePath(call.flags.state, header), { create }, async (store) => {
    const known = header || create ? undefined : await store.jobs();
    if (known && !known.includes(argument)) {
      const guess = nearest(argument, known);
      const hint = guess ? `Did you mean ${guess}?` : known.length > 0 ? `It has: ${listed(known)}.` : '';
      throw SyncError.refused(
        `${store.location} has no job named ${argument}.`,
        `${hint} Give the job's file, or name its state with --state.`.trim(),
      );
    }
    return command({ job: header?.name ?? argument, store });
  });
}

/** For the named job, or else for each that the state file knows. */
export async function forEachJob(
  call: Call,
  command: (state: JobState) => Promise<void>,
): Promise<undefined> {
  if (call.args.length > 0) await withJobState(call, command);
  else {
    await withStore(statePath(call.flags.state), { create: false }, async (store) => {
      const jobs = await store.jobs();
      if (jobs.length === 0)
        call.terminal.log(
          'info',
          `${store.location} has no jobs. Give a job's file, or name its state with --state.`,
        );
      for (const job of jobs) await command({ job, store });
    });
  }
  return undefined;
}

/** Takes the job's lock, so that nothing changes under a run. */
export async function withLock<Result>(
  { job, store }: JobState,
  command: (lease: Lease) => Promise<Result>,
): Promise<Result> {
  const lease = await store.lock(job, DEFAULT_LOCK_TIMEOUT);
  try {
    return await command(lease);
  } finally {
    await lease.release();
  }
}

export async function requireState({ job, store }: JobState): Promise<void> {
  if ((await store.streams(job)).length > 0) return;
  throw SyncError.refused(
    `Job ${job} has no state in ${store.location}.`,
    'If it has run, name its state file with --state.',
  );
}

/** Commits the edits together, and prints what they changed. */
export async function applyEdits(
  call: Call,
  state: JobState,
  lease: Lease,
  reason: RevisionReason,
  edits: Edit[],
): Promise<undefined> {
  const revisions = await lease.commit(edits.map(({ before, after }) => changeTo(before, reason, after)));
  printEdits(call, state, edits, revisions);
  return undefined;
}

export function printEdits(
  { args, terminal }: Call,
  { job, store }: JobState,
  edits: Edit[],
  revisions: number[],
): void {
  const streams = edits.map(({ before, after }, index) => ({
    stream: labelOf(before.key),
    previousWatermark: cursorJson(before.state.watermark),
    watermark: cursorJson(after.watermark),
    unfinished: after.plans.length > 0,
    revision: revisions[index]!,
  }));
  terminal.result({ job, status: 'succeeded', state: store.location, streams }, () =>
    [
      streams.length > 0 ? job : `${job}: nothing to change`,
      facts([
        ...streams.map(({ stream, previousWatermark, watermark, unfinished }): [string, string] => [
          stream,
          `${cursorText(previousWatermark)} -> ${cursorText(watermark)}${unfinished ? ', with an unfinished run' : ''}`,
        ]),
        ['state', store.location],
        ['to undo', streams.length > 0 && `sync state rollback ${args[0]!}`],
      ]),
    ].join('\n'),
  );
}

export function chosenStreams({ flags }: Call, { job, store }: JobState): Promise<Loaded[]> {
  return loadStreams(store, job, flags.stream);
}
