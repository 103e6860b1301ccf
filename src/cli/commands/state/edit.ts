// What the commands that edit state share.
import { statePath } from '../../../job/state-path.js';
import { labelOf } from '../../../plugin/state/label.js';
import type { RevisionReason } from '../../../plugin/state/store.js';
import { cursorJson, cursorText } from '../../../state/cursor/cursor-text.js';
import type { Edit, StateManager } from '../../../state/manager/state-manager.js';
import type { Call } from '../../call.js';
import { type Fact, quoteForShell, report } from '../../output/format.js';
import type { JobState } from '../../with-state.js';

/** By name and state file. The job's argument may be a URL with a password, or mean another job without its -p. */
function undoCommand({ job, store }: JobState): string {
  const elsewhere =
    store.location === statePath(undefined) ? '' : ` --state ${quoteForShell(store.location)}`;
  return `sync state rollback ${quoteForShell(job)}${elsewhere}`;
}

/** Commits the edits together, and prints what they changed. */
export async function applyEdits(
  call: Call,
  state: JobState,
  stateManager: StateManager,
  reason: RevisionReason,
  edits: Edit[],
): Promise<void> {
  printEdits(call, state, edits, await stateManager.editStreams(reason, edits));
}

export function printEdits({ terminal }: Call, state: JobState, edits: Edit[], revisions: number[]): void {
  const { job, store } = state;
  const streams = edits.map(({ before, after }, index) => ({
    stream: labelOf(before.key),
    previousWatermark: cursorJson(before.state.watermark),
    watermark: cursorJson(after.watermark),
    unfinished: after.plans.length > 0,
    revision: revisions[index]!,
  }));
  terminal.result({ job, status: 'succeeded', state: store.location, streams }, () =>
    report(streams.length > 0 ? job : `${job}: nothing to change`, [
      ...streams.map(({ stream, previousWatermark, watermark, unfinished }): Fact => [
        stream,
        `${cursorText(previousWatermark)} -> ${cursorText(watermark)}${unfinished ? ', with an unfinished run' : ''}`,
      ]),
      ['state', store.location],
      ['to undo', streams.length > 0 && undoCommand(state)],
    ]),
  );
}
