import { type RunEntry, runHistory, statusText } from '../../engine/run-history.js';
import { shortened } from '../../plugin/text.js';
import { pauseOf, pauseText } from '../../state/controls.js';
import { define, type Register, wholeNumber } from '../command.js';
import { duration, number, table } from '../format.js';
import { forEachJob } from '../with-state.js';

function row({
  run,
  startedAt,
  status,
  cancelled,
  seconds,
  read,
  written,
  rejected,
  error,
}: RunEntry): string[] {
  const counts = [read, written, rejected].map((count) => (count === undefined ? '' : number(count)));
  return [
    String(run),
    startedAt,
    statusText({ status, cancelled }),
    seconds === undefined ? '' : duration(seconds * 1000),
    ...counts,
    shortened(error?.split('\n', 1)[0] ?? '', 100),
  ];
}

export const runs: Register = (parent) => {
  const command = parent
    .command('runs')
    .description('list past runs, newest first')
    .argument('[job]', "a job's file or name (default: all)")
    .option('--limit <n>', 'how many', wholeNumber, 20);

  define<{ limit: number }>(command, (call) =>
    forEachJob(call, async ({ job, store }) => {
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
