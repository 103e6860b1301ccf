// What the reader keeps in a token.
import { Timestamp } from 'mongodb';
import { historyLost, type Token } from '../../../../src/plugin/index.js';
import type { Collection } from '../collection.js';

/** A place in the oplog. */
export interface OplogPosition {
  /** The operation time that was reached. With no `resume`, all of it has been seen. */
  at: Timestamp;
  /** The server's own token. It can stand between the events of a transaction, which share their time. */
  resume?: string;
}

/** A resume token is hex: one byte for a type, then the operation time. */
export function placeAfter(resume: string): OplogPosition {
  return { at: new Timestamp(BigInt(`0x${resume.slice(2, 18)}`)), resume };
}

/** It names the collection, since any server would take the resume token of an empty batch for its own. */
export function tokenOf({ uuid }: Collection, { at, resume }: OplogPosition): Token {
  return { $token: { time: at.t * 1000, data: [uuid, at.i, resume].join('/') } };
}

export function placeOf({ name, uuid }: Collection, { $token: { time, data } }: Token): OplogPosition {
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
