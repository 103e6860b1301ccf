// Writes the file that --output names.
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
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

/** Only the owner may read the file. It is written under another name first, so that a failure leaves the old one whole. */
export function replacePrivateFile(file: string, text: string): void {
  try {
    // A file that exists would keep its mode.
    rmSync(`${file}.part`, { force: true });
    writeFileSync(`${file}.part`, text, { flag: 'wx', mode: 0o600, flush: true });
    renameSync(`${file}.part`, file);
  } catch (error) {
    throw refusal(`Cannot write ${file}: ${(error as Error).message}.`);
  }
}
