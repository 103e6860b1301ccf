// Checks that the paths which a job hides are the ones that its documents have. With a wrong path, the value is
// copied in clear. A run that reads everything takes a whole sample. A later run looks at the newest documents, and
// takes the sample only if they have changed for the worse. An idle run reads nothing.
import type { Finding } from '../../../plugin/errors.js';
import { jsonHash } from '../../../plugin/helpers/digest.js';
import { closestMatch, formatList } from '../../../plugin/helpers/text.js';
import { type Shape, typeAt } from '../../../plugin/shape.js';
import type { HiddenFields, StreamState } from '../../../state/schema.js';
import type { Context } from '../../runtime/context.js';
import { type Exposure, isInClear, LOOKALIKE } from '../../task/spelling-guard.js';
import {
  endsAlike,
  extendsName,
  type Fields,
  isNear,
  isSpeltAlike,
  namesIn,
  substitutesFor,
  withoutPositions,
} from '../field-names.js';
import { hidingByNode, nodeTitle } from '../hiding.js';
import type { InspectedSource, Target } from '../inspection.js';
import { selectionFor } from '../projection.js';
import { isIdle, readsOldDocuments, Samples } from '../sampler.js';

type Presence = HiddenFields['presence'][string];

/** One path that one node hides. */
interface HiddenPath {
  node: string;
  path: string;
  optional: boolean;
}

export interface HiddenFieldsCheck {
  findings: Finding[];
  /** What the state is to remember for the next run. */
  remembered: HiddenFields | undefined;
}

const PRESENCES: Presence[] = ['none', 'some', 'all'];

function presenceOf(path: string, documents: readonly Fields[]): Presence | undefined {
  if (documents.length === 0) return undefined;
  const count = documents.filter((fields) => fields.has(path)).length;
  return count === 0 ? 'none' : count < documents.length ? 'some' : 'all';
}

/** The schema's fields, if the schema alone tells whether documents have the path. */
function schemaFields(shape: Shape, path: string): Fields | undefined {
  const { schema } = shape;
  const tells = schema?.some(({ name }) => name === path) === true || typeAt(shape, path) === 'absent';
  return schema && tells ? new Map(schema.map(({ name, type }) => [name, type])) : undefined;
}

class HiddenFieldCheck {
  private readonly samples: Samples;
  private readonly exposure: Exposure;

  constructor(
    context: Context,
    private readonly source: InspectedSource,
    targets: readonly Target[],
    all: readonly HiddenPath[],
  ) {
    this.samples = new Samples(context, source);
    const byWriter = new Map(targets.map(({ node, destination }) => [node.name, destination.fields]));
    this.exposure = {
      hidden: all.map(({ path }) => withoutPositions(path)),
      taken: selectionFor(source, byWriter).fields,
    };
  }

  async judge(
    hidden: HiddenPath,
    before: Presence | undefined,
    needsSample: boolean,
  ): Promise<{ finding?: Finding; presence?: Presence }> {
    const { shapes, stream, pipeline } = this.source;
    const fromSchema = schemaFields(shapes.get(hidden.node) ?? stream, hidden.path);
    if (fromSchema) return { finding: this.lookalike(hidden, [fromSchema], false) };

    const path = withoutPositions(hidden.path);
    const newest = await this.samples.at(hidden.node, { newestOnly: true });
    const presence = presenceOf(path, newest);
    const isWorse =
      presence !== undefined &&
      (before === undefined ||
        (!hidden.optional && PRESENCES.indexOf(presence) < PRESENCES.indexOf(before)) ||
        (!pipeline.accept.includes(LOOKALIKE) &&
          (this.lookalike(hidden, newest, false) ?? this.meantField(hidden, newest, before)) !== undefined));
    if (!needsSample && !isWorse) return { presence: presence ?? before };

    const documents = [...newest, ...(await this.samples.at(hidden.node))];
    const finding =
      (await this.absence(hidden, documents, before)) ??
      this.lookalike(hidden, documents, before === 'all' && !hidden.optional) ??
      (await this.mistakenPath(hidden, documents, before));
    return { finding, presence: presence ?? before };
  }

  private async absence(
    { node, path: given, optional }: HiddenPath,
    documents: readonly Fields[],
    before: Presence | undefined,
  ): Promise<Finding | undefined> {
    const { samples, source } = this;
    const path = withoutPositions(given);
    const names = namesIn(documents);
    if (optional || documents.length === 0 || names.includes(path)) return undefined;
    const suspects = names.filter((name) => isInClear(name, this.exposure));
    const renamed = suspects.find(
      (name) => isNear(name, path) || (before === 'some' && extendsName(name, path)),
    );
    // A field that passed this check, and that only some documents had, may come and go.
    if (renamed === undefined && (before === 'none' || before === 'some')) return undefined;
    if ((await samples.search(node, given)).length > 0) return undefined;
    const mayBeForOthers = renamed === undefined && before === undefined;
    if (mayBeForOthers && (await samples.isInAnotherStream(node, given))) return undefined;

    const guess = renamed ?? closestMatch(path, suspects) ?? suspects.find((name) => extendsName(name, path));
    return {
      level: 'fatal',
      rule: 'hidden-field-absent',
      message: `No document of ${source.stream.source.name} was found to have ${given} where ${nodeTitle(source, node)} hides it, so a field of another name would be copied in clear.`,
      fix: `${guess ? `Did you mean ${guess}?` : `Its fields are ${formatList(names, 20)}.`} If the field is only rare, add \`optional: true\` there.`,
    };
  }

  /**
   * The field that the job may have meant by a path which none of the documents has. A field of that name in another
   * place counts only when the path is new in the job, since names such as `id` are in many places.
   */
  private meantField(
    hidden: HiddenPath,
    documents: readonly Fields[],
    before: Presence | undefined,
  ): string | undefined {
    const path = withoutPositions(hidden.path);
    const names = namesIn(documents);
    if (names.includes(path)) return undefined;
    // A flag such as `notify.email` holds nothing to hide.
    const isFlag = (name: string): boolean => documents.some((fields) => fields.get(name) === 'Boolean');
    return names
      .filter((name) => isInClear(name, this.exposure))
      .find((name) => isNear(name, path) || (before === undefined && endsAlike(name, path) && !isFlag(name)));
  }

  /** A path may be absent if it is `optional`, or is meant for another stream. It may still be a mistake. */
  private async mistakenPath(
    hidden: HiddenPath,
    documents: readonly Fields[],
    before: Presence | undefined,
  ): Promise<Finding | undefined> {
    const other = this.meantField(hidden, documents, before);
    if (other === undefined || (await this.samples.search(hidden.node, hidden.path)).length > 0)
      return undefined;
    return this.lookalikeFinding(hidden, other);
  }

  private lookalike(
    hidden: HiddenPath,
    documents: readonly Fields[],
    wasInAll: boolean,
  ): Finding | undefined {
    const path = withoutPositions(hidden.path);
    const other = [
      ...namesIn(documents).filter((name) => isSpeltAlike(name, path)),
      ...substitutesFor(path, documents, wasInAll),
    ].find((name) => isInClear(name, this.exposure));
    return other === undefined ? undefined : this.lookalikeFinding(hidden, other);
  }

  private lookalikeFinding({ node, path }: HiddenPath, other: string): Finding {
    // A stream that has rows would have to be loaded again if its steps hid more.
    const place = this.source.pipeline.manyStreams
      ? ' Under `streams`, a step or an `accept` line can be for this stream alone.'
      : '';
    return {
      level: 'fatal',
      rule: LOOKALIKE,
      message: `Documents of ${this.source.stream.source.name} have ${other}, which would be copied in clear. It looks like another name for ${path}, which ${nodeTitle(this.source, node)} hides.`,
      fix: `Hide ${other} too, or in its place if ${path} is a mistake.${place}`,
    };
  }
}

/** `state` is the one that the run starts from. */
export async function checkHiddenFields(
  context: Context,
  source: InspectedSource,
  targets: readonly Target[],
  state: StreamState,
  thorough: boolean,
): Promise<HiddenFieldsCheck> {
  const all = [...hidingByNode(source)].flatMap(([node, { paths = [], optional = false }]) =>
    paths.map((path) => ({ node, path, optional })),
  );
  if (all.length === 0) return { findings: [], remembered: undefined };

  const steps = jsonHash([all, state.destinations.map(({ mapping }) => mapping), source.pipeline.accept]);
  const saved = state.hiddenFields;
  const needsSample = thorough || readsOldDocuments(context, state) || saved?.steps !== steps;
  if (!needsSample && isIdle(source, state)) return { findings: [], remembered: saved };

  const check = new HiddenFieldCheck(context, source, targets, all);
  const findings: Finding[] = [];
  const remembered: HiddenFields = { steps, presence: {} };
  for (const hidden of all) {
    const id = `${hidden.node} ${hidden.path}`;
    const before = saved?.steps === steps ? saved.presence[id] : undefined;
    const { finding, presence } = await check.judge(hidden, before, needsSample);
    if (finding) findings.push(finding);
    if (presence) remembered.presence[id] = presence;
  }
  return { findings, remembered };
}
