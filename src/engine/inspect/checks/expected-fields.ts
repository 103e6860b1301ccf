// Checks that the fields which a job looks for are spelt as the documents spell them. With a wrong name, a column
// gets its default in every row, or a filter matches the wrong documents.
import type { Finding, Problem } from '../../../plugin/errors.js';
import { jsonHash } from '../../../plugin/helpers/digest.js';
import { isSimilar, lettersOf } from '../../../plugin/helpers/field-names.js';
import { formatList } from '../../../plugin/helpers/text.js';
import { type Shape, typeAt } from '../../../plugin/shape.js';
import type { ExpectedField } from '../../../plugin/writer.js';
import { type Fields, namesIn, withoutPositions } from '../field-names.js';
import { accepts } from './accept.js';
import { type CheckFacts, chooseSample, hashCheckedJob, isDeferred } from './check.js';
import { type Expectation, listExpectations } from './expectations.js';

const RULE = 'field-absent';

/** A field of the documents that seems to hold what was expected under another name. */
interface Lookalike {
  expected: ExpectedField;
  other: string;
  /** Whether other documents have the expected name. */
  isMixed: boolean;
}

export async function checkExpectedFields(facts: CheckFacts): Promise<Finding[]> {
  const skipped = facts.targets.filter((target) => isDeferred(facts, target, 'column-missing'));
  const parts = listExpectations(facts).filter(
    (part) => !skipped.some(({ node }) => node.name === part.node),
  );
  if (parts.length === 0) return [];

  const names = parts.map(({ fields }) => fields.map(({ field }) => field));
  const digest = hashCheckedJob(facts, names);
  const saved = facts.state.checkedFields?.digest === digest ? facts.state.checkedFields : undefined;
  const sample = chooseSample(facts, saved !== undefined);
  const distinct = new Set(saved?.distinct);
  const problems = parts.flatMap((part) => checkSchema(facts, part));
  if (sample !== 'none')
    for (const part of parts)
      problems.push(...(await checkDocuments(facts, part, sample === 'newest', distinct)));
  facts.remembered.checkedFields = { digest, distinct: [...distinct] };
  return problems.map((problem) => ({ level: 'fatal', rule: RULE, ...problem }));
}

function checkSchema(facts: CheckFacts, part: Expectation): Problem[] {
  const { shape } = part;
  if (!shape.schema) return [];
  const names = [...shape.key, ...shape.schema.map(({ name }) => name)];
  const document: Fields = new Map(names.map((name) => [name, typeAt(shape, name)]));
  const absent = part.fields.filter(({ field }) => typeAt(shape, field) === 'absent');
  return findLookalikes(part, absent, [document]).map((each) => describeLookalike(facts, part, each));
}

/**
 * `distinct` has the lookalikes that a search has shown to be fields of their own, and new ones are added to it.
 * A search may scan the source, so it is not repeated.
 */
async function checkDocuments(
  facts: CheckFacts,
  part: Expectation,
  newestOnly: boolean,
  distinct: Set<string>,
): Promise<Problem[]> {
  const fields = part.fields.filter(({ field }) => needsDocuments(part.shape, field));
  if (fields.length === 0) return [];
  const documents = await facts.sampler.fieldsAt(part.node, { ...part.sample, newestOnly });
  const problems: Problem[] = [];
  for (const { expected, other } of findLookalikes(part, fields, documents)) {
    const id = jsonHash([part.node, expected.field, other]);
    if (distinct.has(id)) continue;
    const more = [...documents, ...(await search(facts, part, expected.field))];
    const confirmed = findLookalikes(part, [expected], more).find((each) => each.other === other);
    if (confirmed) problems.push(describeLookalike(facts, part, confirmed));
    else distinct.add(id);
  }
  return problems.length > 0 ? problems : checkAbsences(facts, part, fields, documents);
}

/** Whether only the documents can tell if they have the field. */
function needsDocuments(shape: Shape, field: string): boolean {
  const { schema, key } = shape;
  if (!schema) return true;
  return typeAt(shape, field) === 'any' && !key.includes(field) && !schema.some(({ name }) => name === field);
}

/** A job that accepts the risk is not refused whatever is found, so the search is skipped for it. */
async function search(facts: CheckFacts, { node, sample }: Expectation, field: string): Promise<Fields[]> {
  return accepts(RULE, facts.pipeline) ? [] : facts.sampler.search(node, field, sample);
}

/**
 * Two names with the same letters are one field, unless some document has both. A name with a typing error counts
 * only while no document has the expected one.
 */
function findLookalikes(part: Expectation, fields: ExpectedField[], documents: Fields[]): Lookalike[] {
  const expectedNames = new Set(part.fields.map(({ field }) => withoutPositions(field)));
  const others = namesIn(documents)
    .filter((name) => !expectedNames.has(name))
    .map((name) => ({ name, letters: lettersOf(name) }));
  return fields.flatMap((expected) => {
    const field = withoutPositions(expected.field);
    const wanted = lettersOf(field);
    const holders = documents.filter((document) => document.has(field));
    const isMixed = holders.length > 0;
    return others
      .filter(({ name, letters }) => letters === wanted || (!isMixed && isSimilar(field, name)))
      .filter(({ name }) => !holders.some((document) => document.has(name)) && expected.fixFor(name))
      .map(({ name }) => ({ expected, other: name, isMixed }));
  });
}

function describeLookalike(
  { stream, saved }: CheckFacts,
  { title, fixIfMixed, isFilter }: Expectation,
  { expected, other, isMixed }: Lookalike,
): Problem {
  const { field } = expected;
  const having = `${isMixed ? 'Some documents' : 'The documents'} of ${stream.source.name} have ${other}`;
  const harm = isFilter ? 'match the wrong documents' : 'get no value from them';
  const fix = isMixed ? fixIfMixed(other, field) : expected.fixFor(other)!;
  const reset = isFilter ? 'use `sync state reset`, and ' : '';
  const reload =
    saved.state.watermark === null ? '' : ` Then ${reset}run once with --full, to correct earlier rows.`;
  return { message: `${having}, but ${title} expects ${field}, so it would ${harm}.`, fix: fix + reload };
}

/** Checked only before the first rows. A job of many streams may name a field that only some of them have. */
async function checkAbsences(
  facts: CheckFacts,
  part: Expectation,
  fields: ExpectedField[],
  documents: Fields[],
): Promise<Problem[]> {
  const { pipeline, saved, stream, sampler } = facts;
  const { node, title, destination, isFilter } = part;
  if (pipeline.manyStreams || saved.state.syncedThrough !== null || documents.length === 0) return [];
  const names = namesIn(documents);
  const problems: Problem[] = [];
  for (const { field, fixIfAbsent } of fields) {
    if (names.includes(withoutPositions(field))) continue;
    // An absent field is no fault by itself, since documents may get it later.
    const absence = `No document of ${stream.source.name} has ${field}`;
    let problem: Problem | undefined;
    if (fixIfAbsent && destination?.empty) {
      const message = `${absence}, so ${title} would get a made-up value for it in every row.`;
      problem = { message, fix: fixIfAbsent };
    } else if (isFilter && (await sampler.fieldsAt(node)).length === 0) {
      const fix = `Correct the filter. The documents have ${formatList(names, 20)}.`;
      problem = { message: `${absence}, and ${title} matches none.`, fix };
    }
    if (problem && (await search(facts, part, field)).length === 0) problems.push(problem);
  }
  return problems;
}
