// A run with `--follow` stops when `sync rebuild` or `sync erase` asks for the job's lock, and starts again afterwards.
import { SyncError } from '../../plugin/errors.js';
import { LinkedAbortController } from '../runtime/abort.js';
import type { RunResult } from '../runtime/result.js';
import type { Invocation } from './session.js';

/** Each start is a run of its own in the history. The result is that of the last one. */
export async function followAndGiveWay(
  first: Invocation,
  run: (invocation: Invocation) => Promise<RunResult>,
): Promise<RunResult> {
  const { stop, observer } = first;
  for (let invocation = first; ;) {
    const asked = new LinkedAbortController(stop);
    const onLockRequest = (): void => {
      observer.log('info', "Another command asks for the job's lock. This run goes on when that has ended.");
      asked.abort(new Error("Another command has asked for the job's lock."));
    };
    const result = await run({ ...invocation, stop: asked.signal, onLockRequest });
    asked.unlink();
    if (stop.aborted || !asked.signal.aborted || result.cancelled || result.status === 'failed')
      return result;
    invocation = await prepareRestart(invocation, result);
  }
}

/** The job's file is read again, because a rebuild gives the tables the form that the file describes now. */
async function prepareRestart(invocation: Invocation, { streams }: RunResult): Promise<Invocation> {
  const { job, options, observer } = invocation;
  const reloaded = await invocation.reloadJob?.().catch((error: unknown) => {
    observer.log('warn', `The job stays as it was loaded. ${job.redact(SyncError.from(error).message)}`);
  });
  // What was asked for once, such as --full, is in the saved plans as soon as they have begun.
  const hasBegun = streams.length > 0 && streams.every(({ passes }) => passes.length > 0);
  return {
    ...invocation,
    job: reloaded?.name === job.name ? reloaded : job,
    options: { ...options, wait: true, ...(hasBegun && { full: false, purge: false, adoptState: false }) },
  };
}
