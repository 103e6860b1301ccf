// The checks that ask the source about its documents. State remembers those that passed, so that a run with little
// to copy does not pay for them again.
import type { Finding } from '../../../plugin/errors.js';
import { checkComparisons } from './comparison-checks.js';
import type { RunOptions } from '../../runtime/context.js';
import type { InspectedSource } from '../inspect.js';
import { checkKey } from './key-checks.js';
import { checkSoftDeletes } from './soft-delete-checks.js';

export type SourceFacts = Pick<
  InspectedSource,
  'pipeline' | 'reader' | 'stream' | 'saved' | 'surveyed' | 'transforms' | 'shapes'
>;

export interface Examined {
  findings: Finding[];
  /** Names the checks that passed, each with what it was made for. */
  passed: string[];
}

export async function checkSource(
  source: SourceFacts,
  options: RunOptions,
  thorough: boolean,
): Promise<Examined> {
  const readsAll = thorough || options.full === true || options.backfill !== undefined;
  const results = await Promise.all([
    checkComparisons(source),
    checkKey(source, readsAll),
    checkSoftDeletes(source),
  ]);
  return {
    findings: results.flatMap(({ findings }) => findings),
    passed: results.flatMap(({ passed }) => passed),
  };
}
