import { documentJson } from '../../../engine/reject-text.js';
import { labelOf } from '../../../plugin/label.js';
import { counted, shortened } from '../../../plugin/text.js';
import { define, type Register, wholeNumber } from '../../command.js';
import { facts } from '../../format.js';
import { chosenStreams, withJobState } from '../../with-state.js';

export const list: Register = (parent) => {
  const command = parent
    .command('list')
    .description('show the unresolved rejects, oldest first')
    .argument('<job>', "a job's file or name")
    .option('--all', 'the dismissed ones too')
    .option('--limit <n>', 'how many', wholeNumber, 100);

  define<{ all?: boolean; limit: number }>(command, (call) =>
    withJobState(call, async (state) => {
      const { job, store } = state;
      const rejects = [];
      let total = 0;
      for (const { key: stream } of await chosenStreams(call, state)) {
        const stored = (await store.rejects(stream)).filter(
          ({ status }) => call.flags.all ?? status !== 'dismissed',
        );
        total += stored.length;
        for (const { key, status, field, reason, run, time } of stored.slice(
          0,
          call.flags.limit - rejects.length,
        )) {
          const bson = await store.rejectedDocument(stream, key);
          const whole = bson ? { document: documentJson(bson), bson } : { document: null, bson: null };
          rejects.push({
            stream: labelOf(stream),
            key: documentJson(key),
            status,
            field,
            reason,
            run,
            time: new Date(time).toISOString(),
            ...whole,
          });
        }
      }

      const entries = rejects.map(({ stream, key, status, field, reason, run, time, document }) => {
        const details = facts([
          [
            'status',
            `${status === 'new' ? 'new, and counts against the error limit' : status}; from run ${run ?? '?'} at ${time}`,
          ],
          ['field', field],
          ['reason', reason],
          ['document', document !== null && shortened(JSON.stringify(document), 200)],
        ]);
        return `${stream} ${shortened(JSON.stringify(key), 200)}\n${details}`;
      });
      const heading = `${job}: ${counted(total, 'reject')}${total > rejects.length ? `, of which ${rejects.length} are shown; see --limit` : ''}`;
      call.terminal.result({ job, total, rejects }, () => [heading, ...entries].join('\n\n'));
      return undefined;
    }),
  );
};
