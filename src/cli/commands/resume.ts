import { pauseOf, setPause } from '../../state/controls.js';
import { define, type Register } from '../command.js';
import { facts } from '../format.js';
import { withJobState } from '../with-state.js';

export const resume: Register = (parent) => {
  const command = parent
    .command('resume')
    .description('end a pause; the ticks that were missed become one run')
    .argument('<job>', "a job's file or name");

  define(
    command,
    (call) => {
      return withJobState(call, async ({ job, store }) => {
        const wasPaused = (await pauseOf(store, job)) !== null;
        await setPause(store, job, null);
        call.terminal.result(
          { job, status: 'succeeded', wasPaused, state: store.location },
          () => `${job}: ${wasPaused ? 'resumed' : 'was not paused'}\n${facts([['state', store.location]])}`,
        );
        return undefined;
      });
    },
    'job',
  );
};
