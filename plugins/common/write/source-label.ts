import type { InspectRequest } from '../../../src/plugin/index.js';

/**
 * What marks a stream's rows in a table that it shares. The user's `source` stands for the job, and for the stream
 * too where it is the only one that can come to this `table`, a name that may hold `{stream}`.
 */
export function sourceLabel(
  job: string,
  source: string | undefined,
  table: string,
  { stream, label, manyStreams }: Pick<InspectRequest, 'stream' | 'label' | 'manyStreams'>,
): string {
  const isOnly = label === stream.name && (!manyStreams || table.includes('{stream}'));
  return source !== undefined && isOnly ? source : `${source ?? job}/${label}`;
}
