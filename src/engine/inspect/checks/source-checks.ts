// The checks that ask the source about its documents. State remembers those that passed, so that a run with little
// to copy does not pay for them again.
import type { CommandOptions } from '../../runtime/context.js';
import type { Examined, SourceFacts } from '../inspection.js';
import { checkComparisons } from './comparison-checks.js';
import { checkKey } from './key-checks.js';
import { checkSoftDeletes } from './soft-delete-checks.js';

export async function checkSource(
  source: SourceFacts,
  options: CommandOptions,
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
