import type { Pipeline } from '../../job/job.js';
import type { ErrorLimit } from '../../job/schema.js';
import type { CommandOptions } from './context.js';

/** The flag `--error-limit` replaces the job's whole `errorLimit`. */
export function errorLimitFor({ errorLimit }: Pipeline, { errorLimit: records }: CommandOptions): ErrorLimit {
  return records === undefined ? errorLimit : { records };
}

/**
 * How many rejects a plan may have. `read` is the number of documents that the finished plan has read. Without it, the
 * result is null if the limit is only a ratio.
 */
export function rejectAllowance({ records, ratio }: ErrorLimit, read?: number): number | null {
  if (ratio === undefined) return records ?? 0;
  if (read === undefined) return records ?? null;
  // The small addition keeps 0.29 of 100 from coming out as 28.
  return Math.min(Math.floor(ratio * read + 1e-9), records ?? Infinity);
}
