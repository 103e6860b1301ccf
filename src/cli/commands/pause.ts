import { jobStatus } from '../../engine/commands/status.js';
import { pauseText, setPause } from '../../state/store/controls.js';
import { define, type Register } from '../command.js';
import { timeSpan } from '../flags/values.js';
import { holderText, report } from '../output/format.js';
import { isJobFile, JOB_HELP } from '../job-argument.js';
import { withJobState } from '../with-state.js';

export const pause: Register = (parent) => {
  const command = parent
    .command('pause')
    .description("hold back a job's scheduled runs; `sync run` still works")
    .argument('<job>', JOB_HELP.orName)
    .option('--for <duration>', 'end the pause by itself, as in 2h', timeSpan)
    .option('--reason <text>', 'shown wherever the pause is');

  define<{ for?: number; reason?: string }>(
    command,
    (call) => {
      const { args, flags, terminal } = call;
      const now = Date.now();
      const paused = {
        since: new Date(now).toISOString(),
        until: flags.for === undefined ? null : new Date(now + flags.for).toISOString(),
        reason: flags.reason?.slice(0, 500) ?? null,
      };
      return withJobState(
        call,
        async ({ job, store }) => {
          await setPause(store, job, paused);
          // Asked after the pause is saved: a run that is not seen here will see the pause.
          const { running } = await jobStatus(store, job);
          terminal.result({ job, status: 'succeeded', paused, running, state: store.location }, () =>
            report(`${job}: paused ${pauseText(paused)}`, [
              ['still running', running && `${holderText(running)}; \`sync cancel\` stops it`],
              ['state', store.location],
            ]),
          );
        },
        { create: isJobFile(args[0]!) },
      );
    },
    'job',
  );
};
