import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** Ignored by git. Everything in it is made again when it is missing. */
export const CACHE = join(ROOT, '.cache');
