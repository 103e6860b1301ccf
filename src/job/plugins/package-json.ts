import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { SyncError } from '../../plugin/errors.js';
import { decodeText } from '../../plugin/helpers/decode.js';

const names = z.record(z.string(), z.unknown()).catch({});

const packageSchema = z.looseObject({
  version: z.string().catch('*'),
  keywords: z.array(z.unknown()).catch([]),
  dependencies: names,
  devDependencies: names,
  optionalDependencies: names,
  peerDependencies: names,
});

export type Package = z.output<typeof packageSchema> & { folder: string };

export function readPackage(folder: string): Package {
  const path = join(folder, 'package.json');
  try {
    return { ...packageSchema.parse(JSON.parse(decodeText(readFileSync(path), path))), folder };
  } catch {
    throw SyncError.refused(
      `${path} cannot be read as a package's JSON.`,
      'Correct it, or install it again.',
    );
  }
}

/** Reads the package.json of the running Tidemark, whether it is a clone or installed. */
export function ownPackage(): Package {
  return readPackage(dirname(createRequire(import.meta.url).resolve('tidemark/package.json')));
}
