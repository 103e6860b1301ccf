import { randomUUID } from 'node:crypto';
import { openSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Opens a private temporary file. Its name is removed at once, so that not even a crash leaves the file behind. */
export function openUnlinkedFile(): number {
  const path = join(tmpdir(), `tidemark-${randomUUID()}`);
  const file = openSync(path, 'wx+', 0o600);
  rmSync(path);
  return file;
}
