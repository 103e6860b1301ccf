import type { CursorType } from '../../plugin/cursor.js';
import { SyncError } from '../../plugin/errors.js';
import { unknownName } from '../../plugin/state/label.js';
import type { StreamKey } from '../../plugin/state/store.js';
import { type CursorSpec, EMPTY_STATE } from '../../state/schema.js';
import { listStreams } from '../inspect/connect.js';
import { surveySource } from '../inspect/survey.js';
import { type Invocation, withPlugins } from './session.js';

export interface KnownCursor {
  key: StreamKey;
  /** Absent for a stream that follows a change stream. */
  cursor?: { type: CursorType; spec: CursorSpec };
}

function noCursor(subject: string, fix: string): SyncError {
  return SyncError.refused(`${subject} has no cursor, and so no watermark.`, fix);
}

/** Asks the source for the cursor type of each incremental stream. */
export function fetchCursors(invocation: Invocation): Promise<KnownCursor[]> {
  const { job } = invocation;
  return withPlugins(invocation, async (context) => {
    const cursors: KnownCursor[] = [];
    for (const label of await listStreams(context)) {
      const { reader, stream, incremental } = await job.pipeline(label);
      const key = { job: job.name, node: reader.name, stream };
      const source = await context.plugins.reader(reader.spec);
      const { cursor, spec } = await surveySource(source, stream, incremental, EMPTY_STATE);
      if (incremental) cursors.push({ key, cursor: cursor && spec && { type: cursor.type, spec } });
    }
    if (cursors.length === 0) throw noCursor(`Job ${job.name}`, 'Add `incremental` to it.');
    const keys = cursors.map(({ key }) => key);
    const fullCopy = unknownName(keys, context.options.stream);
    if (fullCopy !== undefined) throw noCursor(`Stream ${fullCopy}`, 'Leave it out of --stream.');
    return cursors;
  });
}
