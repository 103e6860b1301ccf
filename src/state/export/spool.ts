// Where an import keeps the rejects and the plugin state, from when they are read until they are saved.
import { closeSync, readSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import type { z } from 'zod';
import { SyncError } from '../../plugin/errors.js';
import { openUnlinkedFile } from '../../plugin/helpers/unlinked-file.js';
import { sortKeys } from './format.js';
import { LongList } from './json-chunks.js';

const BUFFER_BYTES = 1024 * 1024;
const LENGTH_BYTES = 4;

/** Stores texts one after another, each after its length. The newest are in memory, so a small export needs no temporary file. */
export class Spool {
  private readonly buffer = Buffer.allocUnsafe(BUFFER_BYTES);
  private bufferedBytes = 0;
  private file: number | undefined;
  private fileBytes = 0;

  /** The position of the next text. */
  get end(): number {
    return this.fileBytes + this.bufferedBytes;
  }

  append(text: string): void {
    const length = Buffer.byteLength(text);
    if (this.bufferedBytes + LENGTH_BYTES + length > BUFFER_BYTES) this.flush();
    this.bufferedBytes = this.buffer.writeUInt32LE(length, this.bufferedBytes);
    if (this.bufferedBytes + length <= BUFFER_BYTES) {
      this.bufferedBytes += this.buffer.write(text, this.bufferedBytes);
    } else {
      this.flush();
      this.writeToFile(Buffer.from(text));
    }
  }

  *texts(start: number, count: number): Generator<string> {
    for (let index = 0, position = start; index < count; index++) {
      const length = this.read(position, LENGTH_BYTES).readUInt32LE();
      yield this.read(position + LENGTH_BYTES, length).toString();
      position += LENGTH_BYTES + length;
    }
  }

  close(): void {
    if (this.file !== undefined) closeSync(this.file);
    this.file = undefined;
  }

  /** No length and no text is split between the file and the buffer. */
  private read(position: number, length: number): Buffer {
    const offset = position - this.fileBytes;
    if (offset >= 0) return this.buffer.subarray(offset, offset + length);
    const bytes = Buffer.allocUnsafe(length);
    this.attempt(() => {
      if (readSync(this.file!, bytes, 0, length, position) < length) throw new Error('the file is cut short');
    });
    return bytes;
  }

  private flush(): void {
    this.writeToFile(this.buffer.subarray(0, this.bufferedBytes));
    this.bufferedBytes = 0;
  }

  private writeToFile(bytes: Buffer): void {
    this.attempt(() => {
      writeFileSync((this.file ??= openUnlinkedFile()), bytes);
    });
    this.fileBytes += bytes.length;
  }

  private attempt(work: () => void): void {
    try {
      work();
    } catch (error) {
      throw new SyncError(
        'permanent',
        `Cannot keep the export in ${tmpdir()}: ${(error as Error).message}.`,
        {
          fix: 'Nothing was changed. It needs as much room as the export. TMPDIR names another folder.',
        },
      );
    }
  }
}

/** One list of an export. Its items lie together in the spool, so it must be complete before the next list starts. */
export class SpooledList<Item = unknown> extends LongList implements Iterable<Item> {
  /** The path to the first value that does not fit the schema, if there is one. */
  damagedAt: PropertyKey[] | undefined;
  private readonly start: number;
  private count = 0;

  constructor(
    private readonly spool: Spool,
    private readonly schema: z.ZodType<Item>,
  ) {
    super();
    this.start = spool.end;
  }

  add(item: unknown): void {
    if (this.damagedAt) return;
    const { error } = this.schema.safeParse(item);
    if (error) {
      this.damagedAt = [this.count, ...error.issues[0]!.path];
      return;
    }
    // The checksum covers the item as it was given, with any unknown keys and without defaults.
    this.spool.append(JSON.stringify(item, sortKeys));
    this.count++;
  }

  texts(): Iterable<string> {
    return this.spool.texts(this.start, this.count);
  }

  *[Symbol.iterator](): Generator<Item> {
    for (const text of this.texts()) yield this.schema.parse(JSON.parse(text));
  }
}
