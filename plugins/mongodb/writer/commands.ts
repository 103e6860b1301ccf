// Write commands whose statements go to the server as the bytes that they are.
import type { Document } from 'mongodb';
import { SyncError } from '../../../src/plugin/index.js';
import type { Connection } from '../client/connection.js';
import { answerText, hasCode, isTransientCode } from '../client/errors.js';
import { sequenceOf } from './raw-sequence.js';

const LISTS = { insert: 'documents', update: 'updates', delete: 'deletes' };

export type Verb = keyof typeof LISTS;

export interface Statement {
  row: number;
  bytes: Buffer;
}

/** A statement that the server would not carry out, for a fault of its own. */
export interface Refusal extends Statement {
  code: number;
  reason: string;
  /** What it met in a unique index. */
  keyValue?: Document;
}

/** Small enough that a reply which names every statement stays within its own limit. */
const PART = { statements: 10_000, bytes: 6 * 2 ** 20 };

/** BSON that is malformed, nested too deeply or too large. It can fail a whole command, before any write. */
const UNPARSABLE = [15, 22, 10334];

const DOCUMENT_CODES = new Set([
  ...UNPARSABLE,
  ...[2, 9, 14, 28, 52, 53, 54, 55, 56, 57, 17419, 17420], // a name, a value or a size that cannot be stored
  ...[61, 66, 121, 11000], // the shard key, an `_id` that would change, a validator, a unique index
  ...[171, 16746, 16755, 16766, 17261, 17262, 17280], // a value that an index cannot hold
]);

/** Nothing less survives both a failover and a loss of power. */
export function durable(timeout: number): Document {
  return { writeConcern: { w: 'majority', j: true, wtimeout: timeout } };
}

function* partsOf(statements: readonly Statement[]): Generator<Statement[]> {
  let part: Statement[] = [];
  let bytes = 0;
  for (const statement of statements) {
    if (part.length === PART.statements || bytes >= PART.bytes) {
      yield part;
      [part, bytes] = [[], 0];
    }
    part.push(statement);
    bytes += statement.bytes.length;
  }
  if (part.length > 0) yield part;
}

export function failure({ address }: Connection, { code, errmsg }: Document): SyncError {
  const kind = isTransientCode(Number(code)) ? 'transient' : 'permanent';
  return new SyncError(kind, answerText(address, Number(code), `${String(errmsg)}.`));
}

/** `command` has all but the statements. */
async function send(
  connection: Connection,
  verb: Verb,
  command: Document,
  part: Statement[],
): Promise<Refusal[]> {
  const sequence = sequenceOf(
    LISTS[verb],
    part.map(({ bytes }) => bytes),
  );
  let reply: Document;
  try {
    const options = { promoteValues: false, enableUtf8Validation: false };
    reply = await connection.db.command({ ...command, ordered: false, [LISTS[verb]]: sequence }, options);
  } catch (error) {
    const code = UNPARSABLE.find((each) => hasCode(error, each));
    if (code === undefined) throw error;
    if (part.length === 1) return [{ ...part[0]!, code, reason: (error as Error).message }];
    const halves = [part.slice(0, part.length >> 1), part.slice(part.length >> 1)] as const;
    return [
      ...(await send(connection, verb, command, halves[0])),
      ...(await send(connection, verb, command, halves[1])),
    ];
  }
  if (reply.writeConcernError) throw failure(connection, reply.writeConcernError as Document);
  const refusals = ((reply.writeErrors ?? []) as Document[]).map((error): Refusal => {
    const code = Number(error.code);
    if (!DOCUMENT_CODES.has(code)) throw failure(connection, error);
    // The server leaves the text out once a reply has much of it.
    const reason = (error.errmsg as string) || `error ${code}`;
    return { ...part[Number(error.index)]!, code, reason, keyValue: error.keyValue as Document | undefined };
  });
  // An insert or an upsert counts one document. A delete may find none.
  const expected = part.length - refusals.length;
  if (verb !== 'delete' && Number(reply.n) !== expected)
    throw new SyncError(
      'permanent',
      `MongoDB at ${connection.address} stored ${Number(reply.n)} of ${expected} documents, and did not say why.`,
    );
  return refusals;
}

/** Resolves when all statements but those returned have taken effect. */
export async function write(
  connection: Connection,
  verb: Verb,
  command: Document,
  statements: readonly Statement[],
): Promise<Refusal[]> {
  const refusals: Refusal[][] = [];
  for (const part of partsOf(statements)) refusals.push(await send(connection, verb, command, part));
  return refusals.flat();
}
