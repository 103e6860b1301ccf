import { VALUE_TYPES, type ValueType } from '../../../plugin/helpers/value-types.js';
import type { SourceFacts } from '../inspection.js';

/** The types that a field has in a few documents. If those lack it, a new job searches the whole stream. */
export async function seenTypes({ reader, stream, saved }: SourceFacts, field: string): Promise<ValueType[]> {
  const found = (await reader.fieldTypes?.(stream.name, field)) ?? [];
  if (found.length > 0 || saved.state.identity) return found;
  return (await reader.fieldTypes?.(stream.name, field, VALUE_TYPES)) ?? [];
}
