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
import { encodeKey, KeyFields } from '../common/read/keys.js';
import { ChangeTracker, encodeEntries } from './fingerprints.js';
import { DocumentHasher } from './hash.js';
import { OrderedRelease } from './ordered-release.js';
import { RejectedKeys } from './rejected-keys.js';

/** What one batch adds to the state, once it is acknowledged. */
interface ScannedBatch {
  read: Batch;
  /** The rows of `read` that have changed. */
  sent: Batch;
  highest?: CursorValue;
  /** The new entries for the request's `delivered` and `processed` fingerprints, four words each. */
  delivered: number[];
  processed: number[];
  /** The offsets of the documents that stateful steps have processed before. */
  repeats: Set<number>;
}

interface AcknowledgedBatch extends ScannedBatch {
  rejections: readonly RejectedRow[];
  /** The rows that no writer got. */
  dropped: Pick<Counts, 'filtered' | 'unchanged'>;
}

/** Sees each batch of one task, and reports what may be saved once the writers have acknowledged it. */
export class Collector implements StateCollector {
  private readonly pending = new OrderedRelease<AcknowledgedBatch>();
  private readonly hasher: DocumentHasher;
  private readonly rejectedKeys: RejectedKeys;
  private readonly delivered: ChangeTracker;
  private readonly processed: ChangeTracker | undefined;

  constructor(private readonly request: CollectRequest) {
    const { key, fields } = request;
    const keys = new KeyFields(key);
    this.hasher = new DocumentHasher(keys, fields && [...key, ...fields]);
    this.rejectedKeys = new RejectedKeys(keys, this.hasher, request.rejectedKeys);
    this.delivered = new ChangeTracker(this.hasher, request.delivered);
    if (request.processed !== undefined) this.processed = new ChangeTracker(this.hasher, request.processed);
  }

  see(batch: Batch): PendingBatch {
    const scanned = this.scan(batch);
    const { sent, repeats } = scanned;
    const complete = this.pending.reserve();
    return {
      batch: sent,
      isRepeat: (row) => repeats.has(sent.offsets[row]!),
      wasRejected: (row) => this.rejectedKeys.has(sent.document(row)),
      acknowledge: (rejections, dropped = { filtered: 0, unchanged: 0 }) =>
        complete({ ...scanned, rejections, dropped }).map((each) => this.collect(each)),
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

  digest(document: Buffer): string {
    return this.hasher.contentDigest(document);
  }

  /** Finds the highest cursor value, takes the fingerprints and drops the unchanged rows, all in one pass. */
  private scan(read: Batch): ScannedBatch {
    const { cursor } = this.request;
    const scanned: ScannedBatch = { read, sent: read, delivered: [], processed: [], repeats: new Set() };
    if (!cursor) return scanned;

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
      const isWithinBound = value !== undefined && bound !== undefined && value <= bound;
      if (isWithinBound && (highestRank === undefined || value > highestRank)) {
        highestRank = value;
        highestAt = start;
      }
      const inOverlap = value !== undefined && overlap !== undefined && value >= overlap;
      let unchanged = this.delivered.track(walker, start, inOverlap, scanned.delivered);
      if (this.processed?.track(walker, start, inOverlap, scanned.processed)) {
        scanned.repeats.add(start);
        // A writer may skip a repeat, and then cannot reject it again. Sending it would wrongly resolve its reject.
        unchanged ||= this.rejectedKeys.has(read.document(row));
      }
      if (!unchanged) changed[changes++] = row;
    }

    const highest =
      highestAt >= 0 && walker.find(highestAt, path) ? cursorValue(walker, cursor.type) : undefined;
    const sent = changes === read.length ? read : read.select(changed.subarray(0, changes));
    return { ...scanned, sent, highest };
  }

  /** Batches come here in the order read. So if a document has two outcomes, the later one counts. */
  private collect(batch: AcknowledgedBatch): Collected {
    const { read, sent, highest, delivered, processed, rejections, dropped } = batch;
    const rejected = rejections.map(({ row, field, reason, summary }): Reject => {
      const document = sent.document(row);
      const digest = this.digest(document);
      const key = this.rejectedKeys.keyFor(document);
      return { key, document: document.toString('base64'), digest, field, reason, summary };
    });
    const unreadable = (read.marks.unreadable ?? []).map(({ document, field, reason, diagnosis }): Reject => {
      const text = encodeKey(Batch.encode(document));
      const summary = formatDiagnosis(diagnosis ?? { kind: 'unreadable' });
      return { key: text, document: text, digest: '', field, reason, summary };
    });

    const newKeys = new Set(rejected.map((reject) => reject.key));
    const resolved = this.rejectedKeys.resolve(sent).filter((key) => !newKeys.has(key));
    for (const key of newKeys) {
      this.rejectedKeys.add(key);
      // A rejected document is not in the destination, so its fingerprint is forgotten.
      const { low, high } = this.hasher.keyText(key);
      delivered.push(low, high, 0, 0);
    }
    return {
      position: read.marks.position,
      repeats: read.marks.repeats,
      highest: highestOf(read.marks.reached, highest),
      counts: {
        read: read.length + unreadable.length,
        written: sent.length - rejected.length - dropped.filtered - dropped.unchanged,
        unchanged: read.length - sent.length + dropped.unchanged,
        filtered: dropped.filtered,
        rejected: rejected.length + unreadable.length,
        bytes: read.bytes.length,
      },
      rejects: [...rejected, ...unreadable],
      resolved,
      fingerprints: toFingerprints(delivered),
      processed: toFingerprints(processed),
    };
  }
}

function toFingerprints(entries: number[]): Fingerprints | undefined {
  return entries.length > 0 ? encodeEntries(Int32Array.from(entries)) : undefined;
}
