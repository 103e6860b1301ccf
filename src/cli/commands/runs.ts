import { type RunEntry, runHistory, statusText } from '../../engine/run-history.js';
import { shortened } from '../../plugin/text.js';
import { pauseOf, pauseText } from '../../state/controls.js';
import { define, type Register } from '../command.js';
import { wholeNumber } from '../flag-values.js';
import { duration, headline, number, table } from '../format.js';
import { JOB_HELP } from '../job-argument.js';
import { forEachJobState } from '../with-state.js';

function row(entry: RunEntry): string[] {
  const { run, startedAt, seconds, read, written, rejected, error } = entry;
  const counts = [read, written, rejected].map((count) => (count === undefined ? '' : number(count)));
  return [
    String(run),
    startedAt,
    statusText(entry),
    seconds === undefined ? '' : duration(seconds * 1000),
    ...counts,
    shortened(headline(error ?? ''), 100),
  ];
}

export const runs: Register = (parent) => {
  const command = parent
    .command('runs')
    .description('list past runs, newest first')
    .argument('[job]', JOB_HELP.orAll)
    .option('--limit <n>', 'how many', wholeNumber, 20);

  define<{ limit: number }>(command, (call) =>
    forEachJobState(call, async ({ job, store }) => {
      const { stream, limit } = call.flags;
      const entries = await runHistory(store, job, limit, stream);
      const paused = await pauseOf(store, job);
      const name = paused ? `${job}, paused ${pauseText(paused)}` : job;
      call.terminal.result({ job, paused, runs: entries }, () =>
        entries.length === 0
          ? `${name}: no runs`
          : `${name}\n${table([['run', 'started', 'status', 'took', 'read', 'written', 'rejected', 'error'], ...entries.map(row)], '  ')}`,
      );
    }),
  );
};
