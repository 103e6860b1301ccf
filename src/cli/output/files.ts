import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { SyncError } from '../../plugin/errors.js';

/** Never replaces a file. */
export function writeNew(file: string, text: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { flag: 'wx' });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw SyncError.refused(
      code === 'EEXIST' ? `${file} exists already.` : `Cannot write ${file}: ${message}.`,
      'Name another file with --output.',
    );
  }
}
