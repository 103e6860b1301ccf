// Chooses the safest way to copy one collection, for `sync init`.
import { SyncError } from '../../plugin/errors.js';
import type { CredentialFields, CursorProposal, Reader } from '../../plugin/reader.js';

export interface StreamProposal {
  stream: string;
  method: 'changeStream' | 'cursor' | 'fullCopy';
  /** Set if the method is `cursor`. */
  cursor?: CursorProposal;
  /** One line that names the method and says why it was chosen. */
  reason: string;
  credentials: CredentialFields;
}

/** Opens a change stream as a run would, and returns what prevents it, if anything does. */
async function changeStreamObstacle(reader: Reader, stream: string): Promise<string | undefined> {
  try {
    await reader.changes!.currentToken(stream);
    return undefined;
  } catch (error) {
    const { kind, code, message } = SyncError.from(error);
    // An outage says nothing about what the server allows.
    if (kind === 'transient' || code === 'stream-missing') throw error;
    return message.replace(`${stream} has no change stream: `, '').replace(/\.$/, '');
  }
}

/** `reader` is MongoDB's. `wantedCursor` is used if the collection has that field, or is empty. */
export async function proposeStream(
  reader: Reader,
  stream: string,
  wantedCursor?: string,
): Promise<StreamProposal> {
  const credentials = await reader.credentialFields!(stream);
  const [wanted] = wantedCursor === undefined ? [] : await reader.proposeCursors!(stream, wantedCursor);
  if (wanted) {
    const caveat = wanted.followsChanges ? '' : '; an update that leaves it alone is not copied';
    const reason = `the cursor ${wanted.field}, as you asked${caveat}`;
    return { stream, credentials, method: 'cursor', cursor: wanted, reason };
  }

  const obstacle = await changeStreamObstacle(reader, stream);
  if (obstacle === undefined) {
    const reason = 'a change stream, because it sees every insert, update and delete';
    return { stream, credentials, method: 'changeStream', reason };
  }

  const noChangeStream = `there is no change stream (${obstacle})`;
  // A run refuses a cursor inside a sub-document that the projection leaves out.
  const cursor = (await reader.proposeCursors!(stream)).find(
    ({ field }) => !credentials.forProjection.some((path) => field.startsWith(`${path}.`)),
  );
  const reason = cursor
    ? `the cursor ${cursor.field}, because its name means "last changed" and ${noChangeStream}`
    : `a full copy on every run, because the documents share no "last changed" time and ${noChangeStream}`;
  return { stream, credentials, method: cursor ? 'cursor' : 'fullCopy', cursor, reason };
}
