import type { CursorType } from '../plugin/cursor.js';
import { SyncError } from '../plugin/errors.js';
import type { CursorSpec } from '../state/stream-state.js';
import { connectReader } from './connect.js';
import { type Invocation, withNodes } from './run-job.js';
import { cursorSpec, surveyCursor } from './survey.js';

export interface KnownCursor {
  stream: string;
  type: CursorType;
  spec: CursorSpec;
}

/** Asks the source for the cursor type of each incremental stream. */
export function cursorsInSource(invocation: Invocation): Promise<KnownCursor[]> {
  const { job } = invocation;
  return withNodes(invocation, async (context) => {
    const cursors: KnownCursor[] = [];
    for (const stream of await connectReader(context)) {
      const { reader, incremental } = await job.pipeline(stream);
      const { cursor } = await surveyCursor(await context.nodes.reader(reader), stream, incremental);
      if (cursor && incremental) cursors.push({ stream, type: cursor.type, spec: cursorSpec(incremental) });
    }
    if (cursors.length === 0)
      throw SyncError.refused(
        `Job ${job.name} has no cursor, and so no watermark.`,
        'Add `incremental` to it.',
      );
    return cursors;
  });
}
