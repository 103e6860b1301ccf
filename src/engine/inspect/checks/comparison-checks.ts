// Refuses a condition that compares a field with a value of a type that the field never has. Such a condition
// silently matches no document, or all of them.
import { nodeOf } from '../../../job/graph/declared.js';
import type { Finding } from '../../../plugin/errors.js';
import { type Comparison, VALUE_TYPES, type ValueType } from '../../../plugin/helpers/value-types.js';
import { type FieldType, typeAt } from '../../../plugin/shape.js';
import type { Examined, SourceFacts } from '../inspection.js';
import { seenTypes } from './seen-types.js';

const RULE = 'filter-type';

const NAMES: Record<ValueType, { noun: string; example: string }> = {
  number: { noun: 'a number', example: "42 without quotes, or { $numberLong: '42' }" },
  string: { noun: 'text', example: "'42' in quotes" },
  date: { noun: 'a date', example: "{ $date: '2026-01-01T00:00:00Z' }" },
  objectId: { noun: 'an ObjectId', example: "{ $oid: '…' }" },
  bool: { noun: 'a boolean', example: 'true or false without quotes' },
  timestamp: { noun: 'a Timestamp', example: '{ $timestamp: { t: 1767225600, i: 1 } }' },
  binData: { noun: 'binary data', example: "{ $uuid: '…' }" },
};

const DECLARED: Partial<Record<FieldType, ValueType>> = {
  boolean: 'bool',
  int32: 'number',
  int64: 'number',
  uint64: 'number',
  double: 'number',
};

/** A comparison, and the part of the job that makes it. */
type Placed = Comparison & { place: string };

/** `deletes.equals` is compared with the text of a value, and a boolean or a number has only some texts. */
function ofDeletes({ pipeline: { deletes } }: SourceFacts): Placed[] {
  const { field, equals } = deletes ?? {};
  if (field === undefined || !equals) return [];
  const canBe = (type: ValueType): boolean =>
    equals.some((text) => {
      if (type === 'bool') return /^(true|false|null)$/.test(text);
      return type !== 'number' || /^(-?\d|null$)/.test(text);
    });
  return [{ place: '`deletes.equals`', field, types: VALUE_TYPES.filter(canBe) }];
}

/** Whether a node gets the field as the source has it. */
function getsUnchanged(source: SourceFacts, name: string, field: string): boolean {
  const { pipeline, transforms, shapes } = source;
  if (typeAt(shapes.get(name)!, field) !== 'any') return false;
  const top = field.split('.', 1)[0]!;
  const isTouched = Object.keys(shapes.get(name)!.known ?? {}).some((path) => path.split('.', 1)[0] === top);
  const passesOn = (input: string): boolean =>
    input === pipeline.reader.name ||
    (transforms.get(input)!.reads?.([top])?.includes(top) === true && getsUnchanged(source, input, field));
  return (
    !isTouched &&
    pipeline.flow
      .find((node) => node.name === name)!
      .inputs.map(nodeOf)
      .every(passesOn)
  );
}

/** Where a stream has a schema, a step's `needs` are checked against that. */
function ofSteps(source: SourceFacts): Placed[] {
  return [...source.transforms].flatMap(([name, { comparisons = [] }]) =>
    comparisons
      .filter(({ field }) => getsUnchanged(source, name, field))
      .map((each) => ({ ...each, place: `\`${name}\`` })),
  );
}

/** The field's types, with one of the compared types among them if any document has it. */
async function typesOf(source: SourceFacts, { field, types }: Comparison): Promise<ValueType[]> {
  const { reader, stream, pipeline } = source;
  const declared = DECLARED[typeAt(stream, field) as FieldType];
  if (declared) return [declared];
  const found = await seenTypes(source, field);
  const isDoubtful = found.length > 0 && !found.some((type) => types.includes(type));
  if (!isDoubtful || pipeline.accept.includes(RULE)) return found;
  // The whole stream is searched before a refusal.
  return [...found, ...((await reader.fieldTypes?.(stream.name, field, types)) ?? [])];
}

function mismatch({ place, field, types }: Placed, has: ValueType, stream: string): Finding {
  const given =
    types.length > 2 ? 'a value of another type' : types.map((type) => NAMES[type].noun).join(' or ');
  return {
    level: 'fatal',
    rule: RULE,
    message: `${place} compares ${field} with ${given}, but in ${stream} it is ${NAMES[has].noun}. Values of different types never match.`,
    fix: `Write the value as ${NAMES[has].noun}, such as ${NAMES[has].example}.`,
  };
}

export async function checkComparisons(source: SourceFacts): Promise<Examined> {
  const { stream, saved } = source;
  const ofReader = (stream.comparisons ?? []).map((each) => ({ ...each, place: 'The filter' }));
  const all = [...ofReader, ...ofSteps(source), ...ofDeletes(source)].filter(({ types }) => types.length > 0);
  const distinct = new Map(
    all.map((each) => [`${RULE} ${each.field} ${each.types.toSorted().join()}`, each]),
  );
  const examined: Examined = { findings: [], passed: [] };
  for (const [check, comparison] of distinct) {
    const found = saved.state.passed?.includes(check) ? comparison.types : await typesOf(source, comparison);
    if (found.some((type) => comparison.types.includes(type))) examined.passed.push(check);
    else if (found[0]) examined.findings.push(mismatch(comparison, found[0], stream.name));
  }
  return examined;
}
