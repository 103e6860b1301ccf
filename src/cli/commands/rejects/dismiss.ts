import { documentJson } from '../../../engine/runtime/reject-format.js';
import { SyncError } from '../../../plugin/errors.js';
import { isObject } from '../../../plugin/helpers/json.js';
import { pluralize } from '../../../plugin/helpers/text.js';
import { addAction, ignoredYesFlag, type Register } from '../../command.js';
import { JOB_HELP } from '../../job-argument.js';
import { loadChosenStreams, requireState, withJobState, withLock } from '../../with-state.js';

/** A key as `rejects list` prints it, its one value as JSON, and that value bare. */
function spellings(key: string): string[] {
  const json = documentJson(key);
  const texts: string[] = [];
  for (
    let value: unknown = json;
    value !== undefined;
    value = isObject(value) && Object.keys(value).length === 1 ? Object.values(value)[0] : undefined
  ) {
    texts.push(JSON.stringify(value), ...(typeof value === 'string' ? [value] : []));
  }
  return texts;
}

export const dismiss: Register = (parent) => {
  const command = parent
    .command('dismiss')
    .description('give up on rejects, so that they no longer block a run')
    .argument('<job>', JOB_HELP.orName)
    .argument('[key...]', 'their keys, such as _id values (default: all)')
    .addOption(ignoredYesFlag());

  addAction(command, 'streams', (call) =>
    withJobState(call, async (state) => {
      await requireState(state);
      const given = call.args.slice(1);
      const dismissed = await withLock(state, async (stateManager) => {
        const chosen = [];
        for (const { key: stream } of await loadChosenStreams(call, state)) {
          const keys = (await state.store.rejects(stream)).map(({ key }) => key);
          chosen.push({
            stream,
            keys: keys.filter(
              (key) => given.length === 0 || spellings(key).some((text) => given.includes(text)),
            ),
          });
        }
        const found = new Set(
          chosen.flatMap(({ keys }) => (given.length > 0 ? keys.flatMap(spellings) : [])),
        );
        const unknown = given.find((key) => !found.has(key));
        if (unknown !== undefined)
          throw SyncError.refused(
            `No reject has the key ${unknown}.`,
            'See `sync rejects list`. Nothing was dismissed.',
          );

        let count = 0;
        for (const { stream, keys } of chosen) count += await stateManager.dismissRejects(stream, keys);
        return count;
      });
      call.terminal.result(
        { job: state.job, status: 'succeeded', dismissed },
        () =>
          `${state.job}: dismissed ${pluralize(dismissed, 'reject')}. \`sync rejects list --all\` shows them for 30 days.`,
      );
    }),
  );
};
