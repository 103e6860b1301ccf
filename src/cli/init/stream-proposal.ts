// Chooses the safest way to copy one collection, for `sync init`.
import { SyncError } from '../../plugin/errors.js';
import type { CredentialFields, CursorProposal, Reader } from '../../plugin/reader.js';

type Method =
  { method: 'changeStream' | 'fullCopy'; cursor?: undefined } | { method: 'cursor'; cursor: CursorProposal };

/** `reason` is one line that names the method and says why it was chosen. */
type Choice = Method & { reason: string };

export type StreamProposal = Choice & { stream: string; credentials: CredentialFields };

/** Opens a change stream as a run would, and returns what prevents it, if anything does. */
async function changeStreamObstacle(reader: Reader, stream: string): Promise<string | undefined> {
  try {
    await reader.changes!.present(stream);
    return undefined;
  } catch (error) {
    const { kind, code, message } = SyncError.from(error);
    // An outage says nothing about what the server allows.
    if (kind === 'transient' || code === 'stream-missing') throw error;
    return message.replace(`${stream} has no change stream: `, '').replace(/\.$/, '');
  }
}

async function choose(
  reader: Reader,
  stream: string,
  credentials: CredentialFields,
  wantedCursor: string | undefined,
): Promise<Choice> {
  const [wanted] = wantedCursor === undefined ? [] : await reader.proposeCursors!(stream, wantedCursor);
  if (wanted) {
    const caveat = wanted.followsChanges ? '' : '; an update that leaves it alone is not copied';
    return { method: 'cursor', cursor: wanted, reason: `the cursor ${wanted.field}, as you asked${caveat}` };
  }

  const obstacle = await changeStreamObstacle(reader, stream);
  if (obstacle === undefined)
    return {
      method: 'changeStream',
      reason: 'a change stream, because it sees every insert, update and delete',
    };

  const noChangeStream = `there is no change stream (${obstacle})`;
  // A run refuses a cursor inside a sub-document that the projection leaves out.
  const cursor = (await reader.proposeCursors!(stream)).find(
    ({ field }) => !credentials.forProjection.some((path) => field.startsWith(`${path}.`)),
  );
  if (cursor) {
    const reason = `the cursor ${cursor.field}, because its name means "last changed" and ${noChangeStream}`;
    return { method: 'cursor', cursor, reason };
  }
  return {
    method: 'fullCopy',
    reason: `a full copy on every run, because the documents share no "last changed" time and ${noChangeStream}`,
  };
}

/** `reader` is MongoDB's. `wantedCursor` is used if the collection has that field, or is empty. */
export async function proposeStream(
  reader: Reader,
  stream: string,
  wantedCursor: string | undefined,
): Promise<StreamProposal> {
  const credentials = await reader.credentialFields!(stream);
  return { ...(await choose(reader, stream, credentials, wantedCursor)), stream, credentials };
}
