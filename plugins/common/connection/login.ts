// The options with which a job logs in to a database server, and the TLS files that they name.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { z } from 'zod';
import { option, SyncError } from '../../../src/plugin/index.js';

/** Each of these replaces the same part of `url`. */
export const loginOptions = {
  username: option.text.optional().describe("Default: the URL's."),
  password: option.text.optional().describe("Default: the URL's."),
  database: option.name.optional().describe("Default: the URL's."),
};

export const DATABASE_MISSING = 'is missing, and the URL names none';

export const tlsOption = z
  .strictObject({
    ca: z.string().optional().describe('A PEM file: the authority to trust.'),
    cert: z.string().optional().describe("A PEM file: the client's certificate."),
    key: z.string().optional().describe("A PEM file: the client's private key."),
  })
  .optional();

export type TlsFiles = NonNullable<z.output<typeof tlsOption>>;

export const RELATIVE_PATH_FIX = 'A relative path starts at the job file.';

/** `setting` is the option or the variable that gave the path. */
export function readPem(path: string, setting: string, fix: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw SyncError.refused(`Cannot read \`${setting}\`: ${(error as Error).message}.`, fix);
  }
}

/** Reads the files that the option `tls` names. `setting` is what an error calls that option. */
export function readTlsFiles(
  files: TlsFiles | undefined,
  directory: string,
  setting: string,
): Record<keyof TlsFiles, Buffer | undefined> {
  const read = (name: keyof TlsFiles): Buffer | undefined =>
    files?.[name] === undefined
      ? undefined
      : readPem(resolve(directory, files[name]), `${setting}.${name}`, RELATIVE_PATH_FIX);
  return { ca: read('ca'), cert: read('cert'), key: read('key') };
}
