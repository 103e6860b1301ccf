import {
  Batch,
  type Collected,
  type CollectRequest,
  type Counts,
  type CursorValue,
  type Fingerprints,
  formatDiagnosis,
  highestOf,
  type PendingBatch,
  rank,
  type Rank,
  type Reject,
  type RejectedRow,
  type StateCollector,
} from '../../src/plugin/index.js';
import { BsonView, encodePath, Walker } from '../common/bson/view.js';
import { cursorRank, cursorValue } from '../common/read/cursor-value.js';
import { Content } from './content.js';
import { encodeEntries } from './fingerprint-table.js';
import { Keys } from '../common/read/keys.js';
import { Prefix } from './ordered-release.js';
import { RejectedKeys } from './rejected-keys.js';
import { Tracker } from './change-tracker.js';

/** What one batch adds to the state, once it is acknowledged. */
interface Seen {
  read: Batch;
  sent: Batch;
  highest: CursorValue | undefined;
  /** Fingerprint entries, four words each. */
  entries: number[];
  counted: number[];
  /** Where the documents start that are repeats. */
  repeats: Set<number>;
}

type Acknowledged = Seen & {
  rejections: readonly RejectedRow[];
  left: Pick<Counts, 'filtered' | 'unchanged'>;
};

export class Collector implements StateCollector {
  private readonly prefix = new Prefix<Acknowledged>();
  private readonly content: Content;
  private readonly keys: Keys;
  private readonly rejected: RejectedKeys;
  private readonly delivered: Tracker;
  private readonly counted: Tracker | undefined;

  constructor(private readonly request: CollectRequest) {
    this.keys = new Keys(request.key);
    this.content = new Content(request);
    this.rejected = new RejectedKeys(this.keys, request.rejectedKeys);
    this.delivered = new Tracker(this.keys, this.content, request.delivered);
    if (request.processed !== undefined)
      this.counted = new Tracker(this.keys, this.content, request.processed);
  }

  see(batch: Batch): PendingBatch {
    const seen = this.scan(batch);
    const complete = this.prefix.reserve();
    return {
      batch: seen.sent,
      isRepeat: (row) => seen.repeats.has(seen.sent.offsets[row]!),
      wasRejected: (row) => this.rejected.has(seen.sent.document(row)),
      acknowledge: (rejections, left = { filtered: 0, unchanged: 0 }) =>
        complete({ ...seen, rejections, left }).map((each) => this.release(each)),
    };
  }

  due(batch: Batch): Batch {
    const { field, type, overlap } = this.request.cursor!;
    const { sent } = this.scan(batch);
    const walker = new Walker(new BsonView(sent.bytes));
    const path = encodePath(...field.split('.'));
    const isInWindow = (row: number): boolean => {
      const value = walker.find(sent.offsets[row]!, path) ? cursorRank(walker, type) : undefined;
      return value !== undefined && value >= rank(overlap!);
    };
    return sent.select([...sent.offsets.keys()].filter(isInWindow));
  }

  /** One pass that finds the highest cursor value, takes fingerprints and drops what is unchanged. */
  private scan(read: Batch): Seen {
    const { cursor } = this.request;
    const seen: Seen = { read, sent: read, highest: undefined, entries: [], counted: [], repeats: new Set() };
    if (!cursor) return seen;

    const walker = new Walker(new BsonView(read.bytes));
    const path = encodePath(...cursor.field.split('.'));
    const bound = cursor.bound === undefined ? undefined : rank(cursor.bound);
    const overlap = cursor.overlap === undefined ? undefined : rank(cursor.overlap);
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
      let unchanged = this.delivered.track(walker, start, inOverlap, seen.entries);
      if (this.counted?.track(walker, start, inOverlap, seen.counted)) {
        seen.repeats.add(start);
        // A writer that is spared a repeat cannot reject it again, and its reject must not clear for that.
        unchanged ||= this.rejected.has(read.document(row));
      }
      if (!unchanged) changed[changes++] = row;
    }

    const highest =
      highestAt >= 0 && walker.find(highestAt, path) ? cursorValue(walker, cursor.type) : undefined;
    const sent = changes === read.length ? read : read.select(changed.subarray(0, changes));
    return { ...seen, sent, highest };
  }

  /** Called in the order read, so that of two outcomes for one document the later stands. */
  private release({ read, sent, highest, entries, counted, rejections, left }: Acknowledged): Collected {
    const refused = rejections.map(({ row, field, reason, summary }): Reject => {
      const document = sent.document(row);
      const digest = this.content.digest(document);
      return {
        key: this.rejected.keyFor(document),
        document: document.toString('base64'),
        digest,
        field,
        reason,
        summary,
      };
    });
    const unreadable = (read.marks.unreadable ?? []).map(({ document, field, reason, diagnosis }): Reject => {
      const text = Batch.from([document]).bytes.toString('base64');
      const summary = formatDiagnosis(diagnosis ?? { kind: 'unreadable' });
      return { key: text, document: text, digest: '', field, reason, summary };
    });

    const rejectedNow = new Set(refused.map((reject) => reject.key));
    const resolved = this.rejected.resolve(sent).filter((key) => !rejectedNow.has(key));
    for (const key of rejectedNow) {
      this.rejected.add(key);
      const { low, high } = this.keys.hashOfText(key);
      entries.push(low, high, 0, 0);
    }
    return {
      position: read.marks.position,
      repeats: read.marks.repeats,
      highest: highestOf(read.marks.reached, highest),
      counts: {
        read: read.length + unreadable.length,
        written: sent.length - refused.length - left.filtered - left.unchanged,
        unchanged: read.length - sent.length + left.unchanged,
        filtered: left.filtered,
        rejected: refused.length + unreadable.length,
        bytes: read.bytes.length,
      },
      rejects: [...refused, ...unreadable],
      resolved,
      fingerprints: encoded(entries),
      processed: encoded(counted),
    };
  }
}

function encoded(entries: number[]): Fingerprints | undefined {
  return entries.length > 0 ? encodeEntries(Int32Array.from(entries)) : undefined;
}
