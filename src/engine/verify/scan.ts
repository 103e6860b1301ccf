// The first half of a comparison: one pass over each side, which leaves the few keys that need a closer look.
import pLimit from 'p-limit';
import type { Json } from '../../plugin/helpers/json.js';
import { DIGEST_BYTES } from '../../plugin/read-back.js';
import type { Slice } from '../../plugin/reader.js';
import { LinkedAbortController } from '../runtime/abort.js';
import { retryReadOnly } from '../runtime/retry.js';
import { Throttle } from '../runtime/throttle.js';
import type { Sides } from './comparison-inputs.js';
import { type Suspect, suspectsIn } from './join.js';
import { Spill } from './spill.js';

const DOCUMENTS_PER_BUCKET = 100_000;
/** The fewest allows for a source that cannot say how large it is. */
const BUCKETS = { fewest: 64, most: 4096 };
const SUSPECTS_PER_CHUNK = 10_000;

export class Scan {
  /** How many of each were met. */
  documents = 0;
  rows = 0;
  private readonly source: Spill;
  private destination: Spill;
  private readonly throttle: Throttle;

  private constructor(
    private readonly sides: Sides,
    private readonly buckets: number,
  ) {
    this.source = new Spill(buckets);
    this.destination = new Spill(buckets);
    this.throttle = new Throttle(sides.context.job.speed);
  }

  /** Scans both sides, and keeps the result for as long as `use` takes. */
  static async of<Result>(sides: Sides, use: (scan: Scan) => Promise<Result>): Promise<Result> {
    const { context, inspection, policy, window } = sides;
    const { reader, stream, pipeline } = inspection;
    const slices = await retryReadOnly(policy, () =>
      reader.split(stream.name, { window, channels: pipeline.channels }),
    );
    const expected = slices.reduce((sum, { estimate }) => sum + estimate, 0);
    context.observer.progress(0, expected);

    const buckets = Math.min(
      BUCKETS.most,
      Math.max(BUCKETS.fewest, Math.ceil(expected / DOCUMENTS_PER_BUCKET)),
    );
    const scan = new Scan(sides, buckets);
    const over = new LinkedAbortController(context.stop);
    const halt = over.signal;
    try {
      await Promise.all([
        scan.readDestination(halt),
        pLimit(pipeline.channels).map(slices, (slice) => scan.readSlice(slice, halt)),
      ]);
      return await use(scan);
    } finally {
      over.abort();
      scan.source.close();
      scan.destination.close();
    }
  }

  /** May be called again, and then gives the same. */
  *suspects(): Generator<Suspect[]> {
    const { keysOnly, readBack } = this.sides;
    let chunk: Suspect[] = [];
    for (let bucket = 0; bucket < this.buckets; bucket++) {
      for (const suspect of suspectsIn(this.source.read(bucket), this.destination.read(bucket), keysOnly)) {
        if (suspect.source || readBack.keepsToWindow) chunk.push(suspect);
        if (chunk.length < SUSPECTS_PER_CHUNK) continue;
        yield chunk;
        chunk = [];
      }
    }
    if (chunk.length > 0) yield chunk;
  }

  private readDestination(halt: AbortSignal): Promise<void> {
    return retryReadOnly(this.sides.policy, async () => {
      halt.throwIfAborted();
      this.destination.close();
      this.destination = new Spill(this.buckets);
      this.rows = 0;
      for await (const digests of this.sides.readBack.rows()) {
        halt.throwIfAborted();
        this.destination.add(digests);
        this.rows += digests.length / DIGEST_BYTES;
      }
    });
  }

  private async readSlice({ range }: Slice, halt: AbortSignal): Promise<void> {
    const { sides, throttle } = this;
    const { reader, stream } = sides.inspection;

    let position: Json | undefined;
    let documents = 0;
    await retryReadOnly(sides.policy, async (reached) => {
      halt.throwIfAborted();
      if (position === undefined) documents = 0;
      const request = { range, position, batchLimit: throttle.batchLimit, ...sides.scanned };
      for await (const batch of reader.read(stream.name, request, sides.reading)) {
        if (throttle.isActive) await throttle.wait(batch.length, batch.bytes.length, halt);
        for (const { rows, keys } of await sides.live(batch)) {
          const digests = await sides.readBack.digest(rows);
          halt.throwIfAborted();
          this.source.add(digests, keys);
          documents += rows.length;
        }
        halt.throwIfAborted();
        position = batch.marks.position ?? position;
        reached(position);
        sides.context.observer.progress(batch.length, 0);
      }
    });
    this.documents += documents;
  }
}
