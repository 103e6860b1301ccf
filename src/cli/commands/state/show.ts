// `sync state show` and `history`, which only read.
import { statusText } from '../../../engine/commands/history.js';
import { jobStatus, type JobStatus, type StreamStatus } from '../../../engine/commands/status.js';
import { hasRepairs, RUN_NAMES } from '../../../engine/runtime/result.js';
import { formatDuration, formatNumber } from '../../../plugin/helpers/text.js';
import { labelOf } from '../../../plugin/state/label.js';
import { cursorJson, cursorText } from '../../../state/cursor/cursor-text.js';
import { pauseText } from '../../../state/store/job-values.js';
import { parseRevision } from '../../../state/store/revisions.js';
import { EXIT } from '../../call.js';
import { addAction, addViewAction, type Register } from '../../command.js';
import { type LocalFlag, localFlag, viewState } from '../../state-access.js';
import { timeSpan, wholeNumber } from '../../flags/values.js';
import { JOB_HELP } from '../../job-argument.js';
import { age, duration, type Fact, formatHolder, headline, listing, report } from '../../output/format.js';
import { formatAudit } from '../../output/summary.js';
import { forEachJobState, loadChosenStreams } from '../../with-state.js';

const since = (time: string): string => `${time} (${age(Date.now() - Date.parse(time))})`;

function formatUnfinished({
  kind,
  done,
  tasks,
  read,
  left,
}: NonNullable<StreamStatus['unfinished']>): string {
  return `${RUN_NAMES[kind]}: ${done} of ${tasks} tasks done, ${formatNumber(read)} documents read, about ${formatNumber(left)} left`;
}

function formatVerified({ audited, verifiedThrough }: StreamStatus): string {
  if (verifiedThrough !== null) return since(verifiedThrough);
  return audited ? 'never' : 'not audited';
}

function streamFacts(status: StreamStatus): Fact[] {
  const { stream, retired, watermark, watermarkAge, syncedThrough, verifyingSince, unfinished, rejects } =
    status;
  const blocking = `${formatNumber(rejects.blocking)} count against the error limit`;
  return [
    ['stream', retired ? `${stream} (no longer read)` : stream],
    ['watermark', cursorText(watermark) + (watermarkAge === null ? '' : ` (${age(watermarkAge * 1000)})`)],
    ['synced through', syncedThrough === null ? 'never' : since(syncedThrough)],
    ['verified through', formatVerified(status)],
    ['audit', verifyingSince !== null && `in a pass that started ${since(verifyingSince)}`],
    ['unfinished', unfinished && formatUnfinished(unfinished)],
    ['postSql', status.owesPostSql && 'pending; the next run goes on with it'],
    [
      'rejects',
      rejects.unresolved > 0 && `${formatNumber(rejects.unresolved)} unresolved, of which ${blocking}`,
    ],
  ];
}

function formatResult({ job, state, running, paused, lastRun, streams }: JobStatus): string {
  const outcome = lastRun?.written === undefined ? '' : `, ${formatNumber(lastRun.written)} written`;
  const repairs = lastRun?.audit && hasRepairs(lastRun.audit) && formatAudit(lastRun.audit);
  return report(streams.length === 0 ? `${job}: no state yet` : job, [
    ...streams.flatMap(streamFacts),
    ['running', running && formatHolder(running)],
    ['paused', paused && `${pauseText(paused)}; since ${since(paused.since)}`],
    ['last run', lastRun && `${statusText(lastRun)}${outcome}; started ${since(lastRun.startedAt)}`],
    ['its audit', repairs],
    ['its error', headline(lastRun?.error ?? '')],
    ['state', state],
  ]);
}

/** A job without state has never been synced, and a mistyped path must not look healthy. */
function explainStaleness({ job, streams }: JobStatus, maxAge: number): string[] {
  if (streams.length === 0) return [`${job} has never been synced.`];
  return streams.flatMap(({ stream, retired, syncedThrough }) => {
    if (retired) return [];
    if (syncedThrough === null) return `${job}: ${stream} has never been synced.`;
    const lag = Date.now() - Date.parse(syncedThrough);
    if (lag <= maxAge) return [];
    return `${job}: ${stream} is ${duration(lag)} behind, over ${formatDuration(maxAge)}.`;
  });
}

export const show: Register = (parent) => {
  const command = parent
    .command('show')
    .description('show watermarks, the last run and unfinished work')
    .argument('[job]', JOB_HELP.orAll)
    .option('--max-age <duration>', 'exit 1 if a stream was last synced longer ago, as in 15m', timeSpan)
    .addOption(localFlag());

  addAction<LocalFlag & { maxAge?: number }>(command, 'streams', async (call) => {
    const { flags, terminal } = call;
    const verdicts: boolean[] = [];
    await forEachJobState(call, async (state, streams) => {
      const { job, store } = await viewState(call, state);
      const status = await jobStatus(store, job, streams);
      for (const warning of status.warnings) terminal.log('warn', warning);
      const stale = flags.maxAge === undefined ? undefined : explainStaleness(status, flags.maxAge);
      for (const message of stale ?? []) terminal.log('error', message);
      const fresh = stale && stale.length === 0;
      verdicts.push(fresh === true);
      terminal.result({ ...status, fresh }, formatResult(status));
    });
    const passes = flags.maxAge === undefined || (verdicts.length > 0 && verdicts.every(Boolean));
    return passes ? EXIT.success : EXIT.failed;
  });
};

export const history: Register = (parent) => {
  const command = parent
    .command('history')
    .description('list the revisions that `rollback` can return to, newest first')
    .argument('<job>', JOB_HELP.orName)
    .option('--limit <n>', 'how many', wholeNumber, 30);

  addViewAction<{ limit: number }>(command, async (call, state) => {
    const all = [];
    for (const { key } of await loadChosenStreams(call, state)) {
      for (const revision of await state.store.revisions(key, call.flags.limit)) {
        const saved = parseRevision(revision);
        all.push({
          revision: revision.number,
          time: new Date(revision.time).toISOString(),
          stream: labelOf(key),
          reason: revision.reason,
          watermark: cursorJson(saved?.watermark),
          unfinished: (saved?.plans.length ?? 0) > 0,
          damaged: !saved,
        });
      }
    }
    const revisions = all.sort((a, b) => b.revision - a.revision).slice(0, call.flags.limit);
    const rows = revisions.map(({ revision, time, stream, reason, watermark, unfinished, damaged }) => [
      String(revision),
      time,
      stream,
      reason,
      damaged ? '(damaged)' : cursorText(watermark) + (unfinished ? ', with an unfinished run' : ''),
    ]);
    const header = ['revision', 'time', 'stream', 'reason', 'watermark'];
    const text = rows.length > 0 ? listing(state.job, header, rows) : `${state.job}: no state yet`;
    call.terminal.result({ job: state.job, revisions }, text);
  });
};
