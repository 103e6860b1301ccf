// Writes the file that --output names.
import {
  closeSync,
  fstatSync,
  fsyncSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { SyncError } from '../../plugin/errors.js';

const refusal = (message: string): SyncError =>
  SyncError.refused(message, 'Name another file with --output.');

/** Never replaces a file. */
export function writeNewFile(file: string, text: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { flag: 'wx' });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw refusal(code === 'EEXIST' ? `${file} exists already.` : `Cannot write ${file}: ${message}.`);
  }
}

/**
 * Replaces a file with the texts that `fill` writes. Only the owner may read it. It is written under another name first,
 * so that a failure leaves the old one whole.
 */
export async function replacePrivateFile<Result>(
  file: string,
  fill: (write: (text: string) => void) => Promise<Result>,
): Promise<Result> {
  const attempt = <Value>(work: () => Value): Value => {
    try {
      return work();
    } catch (error) {
      throw refusal(`Cannot write ${file}: ${(error as Error).message}.`);
    }
  };
  const part = `${file}.part`;
  const descriptor = attempt(() => {
    // A file that exists would keep its mode.
    rmSync(part, { force: true });
    return openSync(part, 'wx', 0o600);
  });
  // A later command that writes the same file takes the name over. Its unfinished file must not be renamed or removed.
  const ownsPart = (): boolean =>
    statSync(part, { throwIfNoEntry: false })?.ino === fstatSync(descriptor).ino;
  const removePart = (): void => {
    if (ownsPart()) rmSync(part, { force: true });
  };
  process.once('exit', removePart);
  try {
    const result = await fill((text) => {
      attempt(() => {
        writeFileSync(descriptor, text);
      });
    });
    attempt(() => {
      fsyncSync(descriptor);
      if (!ownsPart()) throw new Error('another command is writing it too');
      renameSync(part, file);
    });
    return result;
  } finally {
    process.off('exit', removePart);
    removePart();
    closeSync(descriptor);
  }
}
