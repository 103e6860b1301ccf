import { labelOf } from '../../../plugin/state/label.js';
import { cursorJson, cursorText } from '../../../state/cursor/cursor-text.js';
import { parseRevision } from '../../../state/store/revisions.js';
import { addAction, type Register } from '../../command.js';
import { wholeNumber } from '../../flags/values.js';
import { JOB_HELP } from '../../job-argument.js';
import { table } from '../../output/format.js';
import { loadChosenStreams, withJobState } from '../../with-state.js';

export const history: Register = (parent) => {
  const command = parent
    .command('history')
    .description('list the revisions that `rollback` can return to, newest first')
    .argument('<job>', JOB_HELP.orName)
    .option('--limit <n>', 'how many', wholeNumber, 30);

  addAction<{ limit: number }>(command, 'streams', (call) =>
    withJobState(call, async (state) => {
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
      call.terminal.result({ job: state.job, revisions }, () =>
        rows.length === 0
          ? `${state.job}: no state yet`
          : `${state.job}\n${table([['revision', 'time', 'stream', 'reason', 'watermark'], ...rows], '  ')}`,
      );
    }),
  );
};
