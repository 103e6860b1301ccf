import { pauseOf, setPause } from '../../state/store/controls.js';
import { define, type Register } from '../command.js';
import { report } from '../output/format.js';
import { JOB_HELP } from '../job-argument.js';
import { withJobState } from '../with-state.js';

export const resume: Register = (parent) => {
  const command = parent
    .command('resume')
    .description('end a pause; the ticks that were missed become one run')
    .argument('<job>', JOB_HELP.orName);

  define(
    command,
    (call) =>
      withJobState(call, async ({ job, store }) => {
        const wasPaused = (await pauseOf(store, job)) !== null;
        await setPause(store, job, null);
        call.terminal.result({ job, status: 'succeeded', wasPaused, state: store.location }, () =>
          report(`${job}: ${wasPaused ? 'resumed' : 'was not paused'}`, [['state', store.location]]),
        );
      }),
    'job',
  );
};
