// Without `equals`, any value of `deletes.field` but a no means deleted. For a status such as `active`, that would
// delete the rows of documents that are alive.
import { loadSoftDeletes } from '../../job/plugins.js';
import type { Examined, SourceFacts } from './source-checks.js';

const RULE = 'deletes-unclear';

/** A field such as `deletedBy` holds words too, but only in a minority of the documents. */
export async function checkSoftDeletes({ pipeline, reader, stream, saved }: SourceFacts): Promise<Examined> {
  const { field, equals } = pipeline.deletes ?? {};
  if (field === undefined || equals) return { findings: [], passed: [] };
  const check = `${RULE} ${field}`;
  if (saved.state.passed?.includes(check)) return { findings: [], passed: [check] };

  const sample = await reader.sample?.(stream.name, undefined, { unprojected: true });
  if (!sample?.length) return { findings: [], passed: [] };
  const { countUnclearFlags } = await loadSoftDeletes();
  if (countUnclearFlags(field, sample) <= sample.length / 2) return { findings: [], passed: [check] };

  const message = `In most documents of ${stream.source.name}, ${field} is a word that is neither yes nor no. Each such document would count as deleted.`;
  const fix = 'Name the values that mean deleted, as in `deletes: { field: status, equals: [deleted] }`.';
  return { findings: [{ level: 'fatal', rule: RULE, message, fix }], passed: [] };
}
