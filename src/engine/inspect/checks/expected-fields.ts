// Checks that the fields which a job looks for are spelt as the documents spell them. With a wrong name, a column
// gets its default in every row, or a filter matches the wrong documents. The first run of a job takes a whole
// sample, a later run looks at the newest documents, and an idle run reads nothing.
import type { Finding, Problem } from '../../../plugin/errors.js';
import { jsonHash } from '../../../plugin/helpers/digest.js';
import { isSimilar, lettersOf } from '../../../plugin/helpers/field-names.js';
import { formatList } from '../../../plugin/helpers/text.js';
import { type Shape, typeAt } from '../../../plugin/shape.js';
import type { ExpectedField } from '../../../plugin/writer.js';
import type { CheckedFields, StreamState } from '../../../state/schema.js';
import type { Context } from '../../runtime/context.js';
import { type Fields, namesIn, withoutPositions } from '../field-names.js';
import type { InspectedSource, Target } from '../inspection.js';
import { isIdle, readsOldDocuments, Samples } from '../sampler.js';
import { type Expectation, expectationsOf } from './expectations.js';

const RULE = 'field-absent';

/** A field of the documents that seems to hold what was expected under another name. */
interface Lookalike {
  expected: ExpectedField;
  other: string;
  /** Whether other documents have the expected name. */
  isMixed: boolean;
}

/**
 * Two names with the same letters are one field, unless some document has both. A name with a slip in it counts only
 * while no document has the expected one.
 */
function lookalikesIn(
  documents: readonly Fields[],
  fields: readonly ExpectedField[],
  all: Expectation,
): Lookalike[] {
  const taken = new Set(all.fields.map(({ field }) => withoutPositions(field)));
  const others = namesIn(documents)
    .filter((name) => !taken.has(name))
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

function refusal(
  { stream, saved }: InspectedSource,
  { title, fixIfMixed, isFilter }: Expectation,
  { expected, other, isMixed }: Lookalike,
): Finding {
  const { field } = expected;
  const having = `${isMixed ? 'Some documents' : 'The documents'} of ${stream.source.name} have ${other}`;
  const fix = isMixed ? fixIfMixed(other, field) : expected.fixFor(other)!;
  const reset = isFilter ? 'use `sync state reset`, and ' : '';
  const reload =
    saved.state.watermark === null ? '' : ` Then ${reset}run once with --full, to correct earlier rows.`;
  const harm = isFilter ? 'match the wrong documents' : 'get no value from them';
  return {
    level: 'fatal',
    rule: RULE,
    message: `${having}, but ${title} expects ${field}, so it would ${harm}.`,
    fix: fix + reload,
  };
}

/** Whether only the documents can tell if they have the field. */
function needsDocuments(shape: Shape, field: string): boolean {
  const { schema, key } = shape;
  if (!schema) return true;
  return typeAt(shape, field) === 'any' && !key.includes(field) && !schema.some(({ name }) => name === field);
}

class FieldCheck {
  private readonly samples: Samples;

  constructor(
    context: Context,
    private readonly source: InspectedSource,
    /** The lookalikes that a search has shown to be fields of their own. A search may scan, so it is not repeated. */
    readonly distinct: Set<string>,
  ) {
    this.samples = new Samples(context, source);
  }

  bySchema(all: Expectation): Finding[] {
    const { shape } = all;
    if (!shape.schema) return [];
    const names = [...shape.key, ...shape.schema.map(({ name }) => name)];
    const absent = all.fields.filter(({ field }) => typeAt(shape, field) === 'absent');
    const document: Fields = new Map(names.map((name) => [name, typeAt(shape, name)]));
    return lookalikesIn([document], absent, all).map((each) => refusal(this.source, all, each));
  }

  async byDocuments(all: Expectation, newestOnly: boolean): Promise<Finding[]> {
    const { samples, source, distinct } = this;
    const fields = all.fields.filter(({ field }) => needsDocuments(all.shape, field));
    if (fields.length === 0) return [];
    const documents = await samples.at(all.node, { ...all.sample, newestOnly });
    const findings: Finding[] = [];
    const suspects = lookalikesIn(documents, fields, all);
    for (const { expected, other } of suspects) {
      const id = jsonHash([all.node, expected.field, other]);
      if (distinct.has(id)) continue;
      const holders = await this.search(all, expected.field);
      const confirmed = lookalikesIn([...documents, ...holders], [expected], all).find(
        (each) => each.other === other,
      );
      if (confirmed) findings.push(refusal(source, all, confirmed));
      else distinct.add(id);
    }
    return findings.length > 0 ? findings : this.absences(all, fields, documents);
  }

  /** Before the first rows only. A job of many streams may name a field that only some of them have. */
  private async absences(
    all: Expectation,
    fields: readonly ExpectedField[],
    documents: readonly Fields[],
  ): Promise<Finding[]> {
    const { pipeline, saved, stream } = this.source;
    if (pipeline.manyStreams || saved.state.syncedThrough !== null || documents.length === 0) return [];
    const findings: Finding[] = [];
    for (const expected of fields) {
      const { field } = expected;
      if (documents.some((document) => document.has(withoutPositions(field)))) continue;
      const problem = await this.harmIfAbsent(all, expected, documents);
      if (!problem || (await this.search(all, field)).length > 0) continue;
      const message = `No document of ${stream.source.name} has ${field}, ${problem.message}`;
      findings.push({ level: 'fatal', rule: RULE, message, fix: problem.fix });
    }
    return findings;
  }

  /** An absent field is no fault by itself, since documents may get it later. */
  private async harmIfAbsent(
    { node, title, destination, isFilter }: Expectation,
    { fixIfAbsent }: ExpectedField,
    documents: readonly Fields[],
  ): Promise<Problem | undefined> {
    if (fixIfAbsent && destination?.empty)
      return { message: `so ${title} would get a made-up value for it in every row.`, fix: fixIfAbsent };
    if (!isFilter || (await this.samples.at(node)).length > 0) return undefined;
    const fix = `Correct the filter. The documents have ${formatList(namesIn(documents), 20)}.`;
    return { message: `and ${title} matches none.`, fix };
  }

  /** A job that accepts the risk is not refused whatever is found, so it is spared the search. */
  private async search({ node, sample }: Expectation, field: string): Promise<Fields[]> {
    return this.source.pipeline.accept.includes(RULE) ? [] : this.samples.search(node, field, sample);
  }
}

interface FieldCheckRequest {
  targets: readonly Target[];
  /** The nodes that are not to be checked now. */
  skipped: readonly string[];
  /** The state that the run starts from. */
  state: StreamState;
  thorough: boolean;
}

/** `remembered` is what the state must keep for the next run. */
export async function checkExpectedFields(
  context: Context,
  source: InspectedSource,
  { targets, skipped, state, thorough }: FieldCheckRequest,
): Promise<{ findings: Finding[]; remembered: CheckedFields | undefined }> {
  const expectations = expectationsOf(source, targets).filter(({ node }) => !skipped.includes(node));
  if (expectations.length === 0) return { findings: [], remembered: undefined };

  const digest = jsonHash([
    expectations.map(({ fields }) => fields.map(({ field }) => field)),
    state.destinations.map(({ mapping }) => mapping),
    source.pipeline.accept,
  ]);
  const saved = state.checkedFields?.digest === digest ? state.checkedFields : undefined;
  const needsSample = thorough || !saved || readsOldDocuments(context, state);
  const check = new FieldCheck(context, source, new Set(saved?.distinct));
  const findings = expectations.flatMap((expectation) => check.bySchema(expectation));
  if (needsSample || !isIdle(source, state))
    for (const expectation of expectations)
      findings.push(...(await check.byDocuments(expectation, !needsSample)));
  return { findings, remembered: { digest, distinct: [...check.distinct] } };
}
