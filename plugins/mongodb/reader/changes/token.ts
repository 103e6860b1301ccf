// Converts between a position in the oplog and the token that state saves.
import { Timestamp } from 'mongodb';
import { historyLost, type Token } from '../../../../src/plugin/index.js';
import type { Collection } from '../collection.js';

export interface OplogPosition {
  /** The operation time that was reached. Without `resume`, all events of that time have been seen. */
  at: Timestamp;
  /** The server's own token. It can point between the events of one transaction, which all have the same time. */
  resume?: string;
}

/** A resume token is hex: one byte for a type, then the operation time. */
export function parseResumeToken(resume: string): OplogPosition {
  return { at: new Timestamp(BigInt(`0x${resume.slice(2, 18)}`)), resume };
}

/** The token names the collection, because any server would accept the resume token of an empty batch. */
export function formatToken({ uuid }: Collection, { at, resume }: OplogPosition): Token {
  return { $token: { time: at.t * 1000, data: [uuid, at.i, resume].join('/') } };
}

export function parseToken({ name, uuid }: Collection, { $token: { time, data } }: Token): OplogPosition {
  const t = Math.floor(time / 1000);
  // Operations count from 1 within their second.
  if (data === undefined) return { at: new Timestamp({ t, i: 0 }) };
  const [savedFor, i, resume] = data.split('/');
  if (savedFor && uuid !== null && savedFor !== uuid) {
    throw historyLost(
      `${name} is not the collection that was being followed: it was dropped and made again, replaced or resharded, or this is another cluster.`,
    );
  }
  return { at: new Timestamp({ t, i: Number(i) }), ...(resume && { resume }) };
}
