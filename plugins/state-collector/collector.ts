import {
  type Collected,
  type CollectRequest,
  noCounts,
  type Pending,
  type Reject,
  type StateCollector,
} from '../../src/plugin/collector.js';
import { type CursorValue, highestOf, type Rank, rank } from '../../src/plugin/cursor.js';
import type { Batch, Rejection } from '../../src/plugin/index.js';
import { pathOf, Source, Walker } from '../common/bson.js';
import { cursorRank, cursorValue } from '../common/cursor-field.js';
import { Content } from './content.js';
import { encodeEntries, FingerprintTable } from './fingerprint-table.js';
import { Keys } from './keys.js';
import { Prefix } from './prefix.js';
import { RejectedKeys } from './rejected-keys.js';

/** What one batch adds to the state, once it is acknowledged. */
interface Seen {
  read: Batch;
  sent: Batch;
  highest: CursorValue | undefined;
  /** Fingerprint entries, four words each. */
  entries: number[];
}

type Acknowledged = Seen & { rejections: readonly Rejection[] };

export class Collector implements StateCollector {
  private readonly prefix = new Prefix<Acknowledged>();
  private readonly content: Content;
  private readonly keys: Keys;
  private readonly rejected: RejectedKeys;
  private readonly delivered: FingerprintTable;

  constructor(private readonly request: CollectRequest) {
    this.keys = new Keys(request.key);
    this.content = new Content(request);
    this.rejected = new RejectedKeys(this.keys, request.rejectedKeys);
    this.delivered = new FingerprintTable(request.delivered);
  }

  see(batch: Batch): Pending {
    const seen = this.scan(batch);
    const complete = this.prefix.reserve();
    return {
      batch: seen.sent,
      acknowledge: (rejections) => complete({ ...seen, rejections }).map((each) => this.release(each)),
    };
  }

  due(batch: Batch): Batch {
    const { field, type, overlap } = this.request.cursor!;
    const { sent } = this.scan(batch);
    const walker = new Walker(new Source(sent.bytes));
    const path = pathOf(...field.split('.'));
    const isInWindow = (row: number): boolean => {
      const value = walker.find(sent.offsets[row]!, path) ? cursorRank(walker, type) : undefined;
      return value !== undefined && value >= rank(overlap!);
    };
    return sent.select([...sent.offsets.keys()].filter(isInWindow));
  }

  /** One pass that finds the highest cursor value, takes fingerprints and drops what is unchanged. */
  private scan(read: Batch): Seen {
    const { cursor } = this.request;
    if (!cursor) return { read, sent: read, highest: undefined, entries: [] };

    const walker = new Walker(new Source(read.bytes));
    const path = pathOf(...cursor.field.split('.'));
    const bound = cursor.bound === undefined ? undefined : rank(cursor.bound);
    const overlap = cursor.overlap === undefined ? undefined : rank(cursor.overlap);
    const entries: number[] = [];
    const changed = new Uint32Array(read.length);
    let changes = 0;
    let highestRank: Rank | undefined;
    let highestAt = -1;

    for (let row = 0; row < read.length; row++) {
      const start = read.offsets[row]!;
      const value = walker.find(start, path) ? cursorRank(walker, cursor.type) : undefined;
      if (value !== undefined && bound !== undefined && value <= bound) {
        if (highestRank === undefined || value > highestRank) {
          highestRank = value;
          highestAt = start;
        }
      }
      const inOverlap = value !== undefined && overlap !== undefined && value >= overlap;
      const unchanged =
        (inOverlap || !this.delivered.isEmpty) && this.track(walker, start, inOverlap, entries);
      if (!unchanged) changed[changes++] = row;
    }

    const highest =
      highestAt >= 0 && walker.find(highestAt, path) ? cursorValue(walker, cursor.type) : undefined;
    const sent = changes === read.length ? read : read.select(changed.subarray(0, changes));
    return { read, sent, highest, entries };
  }

  /** Notes the document's fingerprint entry, and tells whether the destination has it as it is. */
  private track(walker: Walker, start: number, inOverlap: boolean, entries: number[]): boolean {
    const { low: keyLow, high: keyHigh } = this.keys.hash(walker, start);
    const known = this.delivered.has(keyLow, keyHigh);
    if (!known && !inOverlap) return false;

    const { low, high } = this.content.hash(walker, start);
    const unchanged = known && this.delivered.matches(keyLow, keyHigh, low, high);
    // If this document changes back later in the task, that state must be sent as well.
    if (!unchanged) this.delivered.set(keyLow, keyHigh, 0, 0);
    if (inOverlap) entries.push(keyLow, keyHigh, low, high);
    else entries.push(keyLow, keyHigh, 0, 0);
    return unchanged;
  }

  /** Called in the order read, so that of two outcomes for one document the later stands. */
  private release({ read, sent, highest, entries, rejections }: Acknowledged): Collected {
    const rejects = rejections.map(({ row, field, reason }): Reject => {
      const document = sent.document(row);
      return {
        key: this.keys.text(document),
        document: document.toString('base64'),
        digest: this.content.digest(document),
        field,
        reason,
      };
    });
    const rejectedNow = new Set(rejects.map((reject) => reject.key));
    const resolved = this.rejected.resolve(sent).filter((key) => !rejectedNow.has(key));
    for (const key of rejectedNow) {
      this.rejected.add(key);
      const { low, high } = this.keys.hashOfText(key);
      entries.push(low, high, 0, 0);
    }

    return {
      position: read.marks.position,
      highest: highestOf(read.marks.reached, highest),
      counts: {
        ...noCounts(),
        read: read.length,
        written: sent.length - rejects.length,
        unchanged: read.length - sent.length,
        rejected: rejects.length,
        bytes: read.bytes.length,
      },
      rejects,
      resolved,
      fingerprints: entries.length > 0 ? encodeEntries(Int32Array.from(entries)) : undefined,
    };
  }
}
