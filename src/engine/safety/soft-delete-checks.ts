// Without `equals`, any value of `deletes.field` but a no means deleted. For a status such as `active` or 1, that
// would delete the rows of documents that are alive.
import { type FieldType, typeAt } from '../../plugin/shape.js';
import { lettersOf } from '../../plugin/similar-names.js';
import { VALUE_TYPES } from '../../plugin/value-types.js';
import type { Examined, SourceFacts } from './source-checks.js';

const RULE = 'deletes-unclear';

const STATUS_NAME = /(status|state)$/;
/** Such a name says that a value means deleted, as in `deletedBy`, `removed_at` or `del_flag`. */
const DELETION_NAME = /delet|^(is)?del(flag|at|time)?$|remov|archiv|trash|gone|discard|destroy|purg|cancel/;
const CLEAR_TYPES: readonly (FieldType | 'absent')[] = ['boolean', 'timestamp', 'date', 'absent'];

/** Whether the field holds text or numbers. Undefined while no document has been seen with it. */
async function holdsCodes(
  { reader, stream, saved }: SourceFacts,
  field: string,
): Promise<boolean | undefined> {
  const declared = typeAt(stream, field);
  if (declared !== 'any') return !CLEAR_TYPES.includes(declared);
  let types = (await reader.fieldTypes?.(stream.name, field)) ?? [];
  // A search of the whole stream is made only for a new job.
  if (types.length === 0 && !saved.state.identity)
    types = (await reader.fieldTypes?.(stream.name, field, VALUE_TYPES)) ?? [];
  return types.length === 0 ? undefined : types.includes('string') || types.includes('number');
}

export async function checkSoftDeletes(source: SourceFacts): Promise<Examined> {
  const { field, equals } = source.pipeline.deletes ?? {};
  const { passed, watermark } = source.saved.state;
  if (field === undefined || equals) return { findings: [], passed: [] };
  const name = lettersOf(field.slice(field.lastIndexOf('.') + 1));
  const check = `${RULE} ${field}`;
  const isUnclear =
    STATUS_NAME.test(name) ||
    (!DELETION_NAME.test(name) && !passed?.includes(check) && (await holdsCodes(source, field)));
  if (!isUnclear) return { findings: [], passed: isUnclear === false ? [check] : [] };

  const reload = watermark === null ? '' : ' Then run once with --full, which brings deleted rows back.';
  const message = `${field} may be a status. Without \`deletes.equals\`, a document counts as deleted if it has any value there but a no, such as \`active\` or 1.`;
  const fix = `Name the values that mean deleted, as in \`deletes: { field: status, equals: [deleted] }\`.${reload}`;
  return { findings: [{ level: 'fatal', rule: RULE, message, fix }], passed: [] };
}
