// Without `equals`, any value of `deletes.field` but a no means deleted. For a status such as `active` or 1, that
// would delete the rows of documents that are alive.
import { lettersOf } from '../../../plugin/helpers/field-names.js';
import { type FieldType, typeAt } from '../../../plugin/shape.js';
import type { Examined, SourceFacts } from '../inspection.js';
import { seenTypes } from './seen-types.js';

const RULE = 'deletes-unclear';

const STATUS_NAME = /(status|state)$/;
/** Such a name says that a value means deleted, as in `deletedBy`, `removed_at` or `del_flag`. */
const DELETION_NAME = /delet|^(is)?del(flag|at|time)?$|remov|archiv|trash|gone|discard|destroy|purg|cancel/;
const CLEAR_TYPES: readonly (FieldType | 'absent')[] = ['boolean', 'timestamp', 'date', 'absent'];

/** `unknown` means that no document has been seen with the field, so the next run must look again. */
async function judgeField(source: SourceFacts, field: string): Promise<'clear' | 'unclear' | 'unknown'> {
  const name = lettersOf(field.slice(field.lastIndexOf('.') + 1));
  if (STATUS_NAME.test(name)) return 'unclear';
  if (DELETION_NAME.test(name)) return 'clear';
  const declared = typeAt(source.stream, field);
  if (declared !== 'any') return CLEAR_TYPES.includes(declared) ? 'clear' : 'unclear';
  const types = await seenTypes(source, field);
  if (types.length === 0) return 'unknown';
  return types.includes('string') || types.includes('number') ? 'unclear' : 'clear';
}

export async function checkSoftDeletes(source: SourceFacts): Promise<Examined> {
  const { field, equals } = source.pipeline.deletes ?? {};
  const { passed, watermark } = source.saved.state;
  if (field === undefined || equals) return { findings: [], passed: [] };
  const check = `${RULE} ${field}`;
  const verdict = passed?.includes(check) ? 'clear' : await judgeField(source, field);
  if (verdict !== 'unclear') return { findings: [], passed: verdict === 'clear' ? [check] : [] };

  const reload = watermark === null ? '' : ' Then run once with --full, which brings deleted rows back.';
  const message = `${field} may be a status. Without \`deletes.equals\`, a document counts as deleted if it has any value there but a no, such as \`active\` or 1.`;
  const fix = `Name the values that mean deleted, as in \`deletes: { field: status, equals: [deleted] }\`.${reload}`;
  return { findings: [{ level: 'fatal', rule: RULE, message, fix }], passed: [] };
}
