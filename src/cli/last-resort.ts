import { SyncError } from '../plugin/errors.js';

/** How long a command may take to stop after an error that nothing handled. */
const GRACE = 10_000;

/**
 * Catches the errors that no code handles, such as one from a timer in a user's script. The first one asks the
 * command to `stop`, so that it saves its checkpoints and prints its result. If it does not end in time, `giveUp`
 * must end the process. Returns a function that gives the error, if there was one.
 */
export function catchUnhandled(
  stop: (error: SyncError) => void,
  giveUp: (error: SyncError) => void,
): () => SyncError | undefined {
  let first: SyncError | undefined;
  // Node.js reports a rejected promise that nothing handles as this event too.
  process.on('uncaughtException', (cause) => {
    if (first) return;
    first = new SyncError('permanent', `An error was not handled: ${SyncError.from(cause).message}`, {
      fix: "If the job has a script or a plugin of your own, look there. Otherwise report it as Tidemark's fault.",
      cause,
    });
    setTimeout(giveUp, GRACE, first);
    stop(first);
  });
  return () => first;
}
