import { type JobStatus, jobStatus, type StreamStatus } from '../../../engine/status.js';
import { cursorText } from '../../../state/cursor-text.js';
import { define, type Register } from '../../command.js';
import { age, facts, number } from '../../format.js';
import { forEachJob } from '../../with-state.js';

const since = (time: string): string => `${time} (${age(Date.now() - Date.parse(time))})`;

function streamFacts({
  stream,
  watermark,
  watermarkAge,
  syncedThrough,
  unfinished,
  rejects,
}: StreamStatus): Parameters<typeof facts>[0] {
  return [
    ['stream', stream],
    ['watermark', cursorText(watermark) + (watermarkAge === null ? '' : ` (${age(watermarkAge * 1000)})`)],
    ['synced through', syncedThrough === null ? 'never' : since(syncedThrough)],
    [
      'unfinished',
      unfinished &&
        `${unfinished.kind} run: ${unfinished.done} of ${unfinished.tasks} tasks done, ${number(unfinished.read)} documents read, about ${number(unfinished.left)} left`,
    ],
    [
      'rejects',
      rejects.unresolved > 0 &&
        `${number(rejects.unresolved)} unresolved, of which ${number(rejects.blocking)} count against the error limit`,
    ],
  ];
}

function text({ job, state, running, lastRun, streams }: JobStatus): string {
  const outcome = lastRun?.written === undefined ? '' : `, ${number(lastRun.written)} written`;
  return `${job}${streams.length === 0 ? ': no state yet' : ''}\n${facts([
    ...streams.flatMap(streamFacts),
    ['running', running && `process ${running.pid} on ${running.host}, since ${running.since}`],
    ['last run', lastRun && `${lastRun.status}${outcome}; started ${since(lastRun.startedAt)}`],
    ['its error', lastRun?.error?.split('\n', 1)[0]],
    ['state', state],
  ])}`;
}

export const show: Register = (parent) => {
  const command = parent
    .command('show')
    .description('show watermarks, the last run and unfinished work')
    .argument('[job]', "a job's file or name (default: all)");
  define(command, (call) =>
    forEachJob(call, async ({ job, store }) => {
      const status = await jobStatus(store, job, call.flags.stream);
      for (const warning of status.warnings) call.terminal.log('warn', warning);
      call.terminal.result(status, () => text(status));
    }),
  );
};
