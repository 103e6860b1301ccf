// What to tell the user when the source's change log no longer reaches back to the saved token.
import { isHistoryLost, isToken } from '../../plugin/changes.js';
import { type Finding, SyncError } from '../../plugin/errors.js';
import { findPlan } from '../../state/rules/commit.js';
import type { StreamState } from '../../state/schema.js';
import { retryReadOnly } from '../runtime/retry.js';
import type { InspectedSource } from './inspection.js';

export const CHANGE_LOG_LOST_FIX =
  '`sync run --full` loads everything again and deletes what is gone, as `incremental.onLostHistory: reload` does by itself. To go on from a later time and accept the gap, use `sync state set`.';

/** If a followed stream no longer exists, its change log is lost too. Adds that to the error. */
export function withChangeLogFix(thrown: unknown, { watermark }: StreamState): unknown {
  const { kind, code, message } = SyncError.from(thrown);
  if (code !== 'stream-missing' || !isToken(watermark)) return thrown;
  return new SyncError(kind, `${message} It was dropped or renamed, which ends its change stream.`, {
    fix: `Name another in the job, or bring it back. Then ${CHANGE_LOG_LOST_FIX}`,
  });
}

/** Tests that the change log still has the saved token. A run skips this, since its first read shows it. */
export async function checkSavedToken(source: InspectedSource): Promise<Finding[]> {
  const { retryPolicy, pipeline, reader, stream, survey } = source;
  const { state } = source.saved;
  const from = findPlan(state, 'ordinary')?.token ?? state.watermark;
  if (!survey.token || !isToken(from)) return [];
  const request = { from, until: survey.token, batchLimit: { records: 1 } };
  try {
    await retryReadOnly(retryPolicy, async () => {
      for await (const batch of reader.changes!.keys(stream.name, request)) if (batch.length > 0) return;
    });
    return [];
  } catch (error) {
    if (!isHistoryLost(error)) throw error;
    const found = { rule: 'history-lost', message: SyncError.from(error).message };
    return pipeline.incremental?.onLostHistory === 'reload'
      ? [{ ...found, level: 'warning', fix: 'The next run loads everything again.' }]
      : [{ ...found, level: 'fatal', fix: CHANGE_LOG_LOST_FIX }];
  }
}
