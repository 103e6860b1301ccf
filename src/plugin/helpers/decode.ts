// The one way in which the bytes of a file or a download become text.
import { getBOMEncoding, normalizeEncoding, TextDecoder } from '@exodus/bytes/encoding.js';
import { SyncError } from '../errors.js';

type Decoder = InstanceType<typeof TextDecoder>;

/**
 * Decodes one file, chunk by chunk. `encoding` is the job's option of that name. Leave it out for a file that has no
 * such option, and it is UTF-8. A byte order mark overrules either. Bytes that do not decode throw a `SyncError`.
 */
export class FileDecoder {
  /** A decoder that fails loses its place. So a spare one stays a chunk behind, to find the line of the bad byte. */
  private decoders?: { main: Decoder; spare: Decoder };
  private line = 1;
  private endsInCr = false;

  constructor(
    private readonly name: string,
    private readonly encoding?: string,
  ) {}

  /** Whether the file's byte order mark names another encoding than the given one. */
  get isOverruled(): boolean {
    return this.decoders?.main.encoding !== normalizeEncoding(this.encoding ?? 'utf-8');
  }

  /** With `stream`, more bytes follow, so the chunk may end within a character. */
  decode(chunk: Uint8Array = new Uint8Array(), { stream = false } = {}): string {
    const create = (): Decoder => new TextDecoder(getBOMEncoding(chunk) ?? this.encoding, { fatal: true });
    const { main, spare } = (this.decoders ??= { main: create(), spare: create() });
    try {
      const text = main.decode(chunk, { stream });
      if (stream) this.countLines(spare.decode(chunk, { stream }));
      return text;
    } catch {
      throw this.locateError(spare, chunk);
    }
  }

  private countLines(text: string): void {
    if (text === '') return;
    const continuesCrLf = this.endsInCr && text.startsWith('\n');
    this.line += (text.match(/\r\n?|\n/g)?.length ?? 0) - Number(continuesCrLf);
    this.endsInCr = text.endsWith('\r');
  }

  private locateError(spare: Decoder, chunk: Uint8Array): SyncError {
    try {
      for (const byte of chunk) this.countLines(spare.decode(Uint8Array.of(byte), { stream: true }));
    } catch {
      // The count has stopped at the bad byte.
    }
    const message = `${this.name}:${this.line}: the text is not valid ${spare.encoding.toUpperCase()}.`;
    if (this.encoding === undefined) return SyncError.refused(message, 'Save the file as UTF-8.');
    return new SyncError('permanent', message, {
      fix: 'Set `encoding` to the one that the file was saved in, such as gbk, windows-1252 or utf-16le.',
    });
  }
}

/** Decodes a whole JSON or YAML file, which has no `encoding` option. */
export function decodeText(bytes: Uint8Array, name: string): string {
  const text = new FileDecoder(name).decode(bytes);
  // UTF-16 without a byte order mark can be valid UTF-8. The parser's error for it would not name the cause.
  if (/^.?\0/s.test(text))
    throw SyncError.refused(`${name}:1: the text has a NUL character.`, 'Save the file as UTF-8.');
  return text;
}
