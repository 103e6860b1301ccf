// The options and file name rules that the readers and writers of text share.
import { z } from 'zod';

export const delimiter = z
  .string()
  .min(1)
  .transform((given) => (given === '\\t' ? '\t' : given))
  .refine((text) => !/["\r\n]/.test(text), 'must not hold a quote or a line break');

function isEncoding(name: string): boolean {
  try {
    new TextDecoder(name);
    return true;
  } catch {
    return false;
  }
}

export const encoding = z
  .string()
  .trim()
  .toLowerCase()
  .refine(isEncoding, { error: 'must be an encoding, such as utf-8, gbk or windows-1252', abort: true });

export const compression = z.enum(
  ['none', 'gzip'],
  'must be none or gzip; bzip2, zip and others are not supported',
);

export function isGzipName(path: string): boolean {
  return /\.gz$/i.test(path);
}

/** The format that a file's name stands for. */
export function formatByName(path: string): 'csv' | 'tsv' | 'jsonl' {
  if (/\.(jsonl|ndjson|json)(\.gz)?$/i.test(path)) return 'jsonl';
  return /\.(tsv|tab)(\.gz)?$/i.test(path) ? 'tsv' : 'csv';
}
