// The checks that ask the source about its documents. They need no destination, so `sync check` makes them even if
// a writer is unreachable. The state remembers those that have passed, so that later runs need not pay for them again.
import pLimit from 'p-limit';
import { nodeOf } from '../../../job/graph/declared.js';
import { isToken } from '../../../plugin/changes.js';
import { cursorType } from '../../../plugin/cursor.js';
import type { Finding, Problem } from '../../../plugin/errors.js';
import { lettersOf } from '../../../plugin/helpers/field-names.js';
import { formatList, truncate } from '../../../plugin/helpers/text.js';
import { type Comparison, VALUE_TYPES, type ValueType } from '../../../plugin/helpers/value-types.js';
import { type FieldType, typeAt } from '../../../plugin/shape.js';
import { draftPlan } from '../../../state/rules/window.js';
import { hidesKey } from '../hiding.js';
import type { SourceFacts } from '../inspection.js';
import { accepts } from './accept.js';

const CHECKS_AT_ONCE = 3;

/** `unknown` means that the documents do not tell yet, so the next run must ask again. */
type Verdict = Problem | 'passed' | 'unknown';

/** One question to the source. A problem is always fatal. */
interface SourceCheck {
  rule: string;
  /** What is checked, such as a field. The state remembers it together with the rule. */
  subject: string;
  test(): Promise<Verdict>;
  /** Replaces `test` if the check has passed in the last run. By default it passes again. */
  retest?(): Promise<Verdict>;
}

/** `readsAll` says that the command reads more than the latest changes. `passed` is for the state to remember. */
export async function checkSource(
  source: SourceFacts,
  readsAll: boolean,
): Promise<{ findings: Finding[]; passed: string[] }> {
  const checks = [...comparisonChecks(source), ...keyChecks(source, readsAll), ...softDeleteChecks(source)];
  const byId = new Map(checks.map((each) => [`${each.rule} ${each.subject}`, each]));
  const results = await pLimit(CHECKS_AT_ONCE).map([...byId], async ([id, check]) => {
    const hasPassed = source.saved.state.passed?.includes(id);
    const verdict = hasPassed ? ((await check.retest?.()) ?? 'passed') : await check.test();
    return { id, rule: check.rule, verdict };
  });
  return {
    findings: results.flatMap(({ rule, verdict }): Finding | [] =>
      typeof verdict === 'string' ? [] : { level: 'fatal', rule, ...verdict },
    ),
    passed: results.filter(({ verdict }) => verdict === 'passed').map(({ id }) => id),
  };
}

/** The types that a field has in a few documents. If those lack it, a new job searches the whole stream. */
async function fetchTypes({ reader, stream, saved }: SourceFacts, field: string): Promise<ValueType[]> {
  const found = (await reader.fieldTypes?.(stream.name, field)) ?? [];
  if (found.length > 0 || saved.state.identity) return found;
  return (await reader.fieldTypes?.(stream.name, field, VALUE_TYPES)) ?? [];
}

/**
 * Refuses a condition that compares a field with a value of a type that the field never has. Such a condition
 * silently matches no document, or all of them.
 */
function comparisonChecks(source: SourceFacts): SourceCheck[] {
  const checksFor = (title: string, comparisons: readonly Comparison[] = []): SourceCheck[] =>
    comparisons
      .filter(({ types }) => types.length > 0)
      .map((comparison) => ({
        rule: 'filter-type',
        subject: `${comparison.field} ${comparison.types.toSorted().join()}`,
        test: () => testComparison(source, title, comparison),
      }));
  const ofSteps = [...source.transforms].flatMap(([name, { comparisons }]) => {
    const ofSourceFields = comparisons?.filter(({ field }) => getsFieldUnchanged(source, name, field));
    return checksFor(`\`${name}\``, ofSourceFields);
  });
  return [
    ...checksFor('The filter', source.stream.comparisons),
    ...ofSteps,
    ...checksFor('`deletes.equals`', softDeleteComparisons(source)),
  ];
}

/** Whether a step gets the field as the source has it. A field with a declared type is checked against the schema instead. */
function getsFieldUnchanged(source: SourceFacts, step: string, field: string): boolean {
  const { pipeline, transforms, shapes } = source;
  const shape = shapes.get(step)!;
  const top = field.split('.', 1)[0]!;
  const isChanged = Object.keys(shape.known ?? {}).some((path) => path.split('.', 1)[0] === top);
  if (isChanged || typeAt(shape, field) !== 'any') return false;
  const passesOn = (input: string): boolean =>
    input === pipeline.reader.name ||
    (transforms.get(input)!.reads?.([top])?.includes(top) === true &&
      getsFieldUnchanged(source, input, field));
  const { inputs } = pipeline.flow.find(({ name }) => name === step)!;
  return inputs.map(nodeOf).every(passesOn);
}

/** `deletes.equals` is compared with the text of a value, and a boolean or a number has only some texts. */
function softDeleteComparisons({ pipeline }: SourceFacts): Comparison[] {
  const { field, equals } = pipeline.deletes ?? {};
  if (field === undefined || !equals) return [];
  const texts: Partial<Record<ValueType, RegExp>> = { bool: /^(true|false|null)$/, number: /^(-?\d|null$)/ };
  const types = VALUE_TYPES.filter((type) => equals.some((text) => texts[type]?.test(text) ?? true));
  return [{ field, types }];
}

const TYPE_NAMES: Record<ValueType, { noun: string; example: string }> = {
  number: { noun: 'a number', example: "42 without quotes, or { $numberLong: '42' }" },
  string: { noun: 'text', example: "'42' in quotes" },
  date: { noun: 'a date', example: "{ $date: '2026-01-01T00:00:00Z' }" },
  objectId: { noun: 'an ObjectId', example: "{ $oid: '…' }" },
  bool: { noun: 'a boolean', example: 'true or false without quotes' },
  timestamp: { noun: 'a Timestamp', example: '{ $timestamp: { t: 1767225600, i: 1 } }' },
  binData: { noun: 'binary data', example: "{ $uuid: '…' }" },
};

const DECLARED_TYPES: Partial<Record<FieldType | 'absent', ValueType>> = {
  boolean: 'bool',
  int32: 'number',
  int64: 'number',
  uint64: 'number',
  double: 'number',
};

/** `title` names the part of the job that makes the comparison. */
async function testComparison(source: SourceFacts, title: string, comparison: Comparison): Promise<Verdict> {
  const { reader, stream, pipeline } = source;
  const { field, types } = comparison;
  const isCompared = (type: ValueType): boolean => types.includes(type);
  const declared = DECLARED_TYPES[typeAt(stream, field)];
  const found = declared ? [declared] : await fetchTypes(source, field);
  if (found.length === 0) return 'unknown';
  if (found.some(isCompared)) return 'passed';
  // The whole stream is searched before a refusal.
  const mustSearch = !declared && !accepts('filter-type', pipeline);
  if (mustSearch && (await reader.fieldTypes?.(stream.name, field, types))?.some(isCompared)) return 'passed';

  const { noun, example } = TYPE_NAMES[found[0]!];
  const given =
    types.length > 2 ? 'a value of another type' : types.map((type) => TYPE_NAMES[type].noun).join(' or ');
  return {
    message: `${title} compares ${field} with ${given}, but in ${stream.name} it is ${noun}. Values of different types never match.`,
    fix: `Write the value as ${noun}, such as ${example}.`,
  };
}

/**
 * Refuses a stream in which two documents have one key, since they would become one row. The whole stream is searched
 * once, and before each load. Other runs search only what they will read.
 */
function keyChecks(source: SourceFacts, readsAll: boolean): SourceCheck[] {
  const { reader, stream, pipeline, survey, shapes, saved } = source;
  const { cursor } = survey;
  if (!reader.repeatedKey || stream.key.length === 0 || accepts('key-repeated', pipeline)) return [];

  const test = async (from = cursor?.initial): Promise<Verdict> => {
    const window = from === undefined ? undefined : { field: cursor!.field, from };
    const key = await reader.repeatedKey!(stream.name, window);
    if (key === undefined) return 'passed';
    const which = hidesKey(shapes.values()) ? 'same key' : `key ${truncate(key)}`;
    return {
      message: `Two rows of ${stream.source.name} have the ${which}, so they would become one.`,
      fix: `Set the reader's \`key\` to fields that are unique together. It is now ${formatList(stream.key)}.`,
    };
  };
  const retest = async (): Promise<Verdict> => {
    const { watermark } = saved.state;
    if (readsAll || watermark === null) return test();
    if (isToken(watermark)) return 'passed';
    if (cursor?.type !== cursorType(watermark)) return test();
    return test(draftPlan(saved.state, { kind: 'ordinary' }, cursor, survey.at).from);
  };
  return [{ rule: 'key-repeated', subject: stream.key.join(), test, retest }];
}

/**
 * Without `equals`, almost any value of `deletes.field` means deleted. If the field is a status such as `active` or 1,
 * that would delete the rows of documents that are alive.
 */
function softDeleteChecks(source: SourceFacts): SourceCheck[] {
  const { field, equals } = source.pipeline.deletes ?? {};
  if (field === undefined || equals) return [];
  return [{ rule: 'deletes-unclear', subject: field, test: () => testSoftDeleteField(source, field) }];
}

const STATUS_NAME = /(status|state)$/;
/** Such a name says that a value means deleted, as in `deletedBy`, `removed_at` or `del_flag`. */
const DELETION_NAME = /delet|^(is)?del(flag|at|time)?$|remov|archiv|trash|gone|discard|destroy|purg|cancel/;

async function testSoftDeleteField(source: SourceFacts, field: string): Promise<Verdict> {
  const { watermark } = source.saved.state;
  const reload = watermark === null ? '' : ' Then run once with --full, which brings deleted rows back.';
  const mayBeStatus = {
    message: `${field} may be a status. Without \`deletes.equals\`, a document counts as deleted if it has any value there but a no, such as \`active\` or 1.`,
    fix: `Name the values that mean deleted, as in \`deletes: { field: status, equals: [deleted] }\`.${reload}`,
  };
  const name = lettersOf(field.slice(field.lastIndexOf('.') + 1));
  if (STATUS_NAME.test(name)) return mayBeStatus;
  if (DELETION_NAME.test(name)) return 'passed';
  const declared = typeAt(source.stream, field);
  if (['boolean', 'timestamp', 'date', 'absent'].includes(declared)) return 'passed';
  if (declared !== 'any') return mayBeStatus;
  const types = await fetchTypes(source, field);
  if (types.length === 0) return 'unknown';
  return types.includes('string') || types.includes('number') ? mayBeStatus : 'passed';
}
