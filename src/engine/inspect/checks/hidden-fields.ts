// Checks that the paths which a job hides are the ones that its documents have. With a wrong path, the value is
// copied in clear.
import type { Finding } from '../../../plugin/errors.js';
import { closestMatch, formatList } from '../../../plugin/helpers/text.js';
import { normalizePath } from '../../../plugin/safety/hiding.js';
import { type Shape, typeAt } from '../../../plugin/shape.js';
import type { HiddenFields } from '../../../state/schema.js';
import { isInClear, LOOKALIKE } from '../../task/spelling-guard.js';
import {
  endsAlike,
  extendsName,
  type Fields,
  isNear,
  namesIn,
  substitutesFor,
  withoutPositions,
} from '../field-names.js';
import { hidingByNode, nodeTitle } from '../hiding.js';
import { selectionForAll } from '../projection.js';
import { accepts } from './accept.js';
import { type CheckFacts, chooseSample, hashCheckedJob } from './check.js';

/** How many of some documents have a field. */
type Presence = HiddenFields['presence'][string];

const PRESENCES: Presence[] = ['none', 'some', 'all'];

/** One path that one node hides, with what is needed to check it. */
interface HiddenPath {
  facts: CheckFacts;
  node: string;
  /** The path as the job has it. */
  given: string;
  /** The path without positions in arrays, as samples have it. */
  path: string;
  optional: boolean;
  /** What the last check of this same job found in the newest documents. */
  before: Presence | undefined;
  /** Whether a field of this name reaches a writer as it is. */
  isExposed: (name: string) => boolean;
}

export async function checkHiddenFields(facts: CheckFacts): Promise<Finding[]> {
  const all = [...hidingByNode(facts)].flatMap(([node, { paths = [], optional = false }]) =>
    paths.map((path) => ({ node, path, optional })),
  );
  if (all.length === 0) return [];

  const steps = hashCheckedJob(facts, all);
  const saved = facts.state.hiddenFields?.steps === steps ? facts.state.hiddenFields : undefined;
  const sample = chooseSample(facts, saved !== undefined);
  facts.remembered.hiddenFields = saved;
  if (sample === 'none') return [];

  const hiddenPaths = all.map(({ path }) => withoutPositions(path));
  const taken = selectionForAll(facts).fields;
  const isExposed = (name: string): boolean => isInClear(name, { hidden: hiddenPaths, taken });
  const findings: Finding[] = [];
  const remembered: HiddenFields = { steps, presence: {} };
  for (const { node, path: given, optional } of all) {
    const id = `${node} ${given}`;
    const before = saved?.presence[id];
    const hidden = { facts, node, given, path: withoutPositions(given), optional, before, isExposed };
    const { finding, presence } = await checkPath(hidden, sample === 'full');
    if (finding) findings.push(finding);
    if (presence) remembered.presence[id] = presence;
  }
  facts.remembered.hiddenFields = remembered;
  return findings;
}

/** Takes a full sample if it is asked to, or if the newest documents give a reason for doubt. */
async function checkPath(
  hidden: HiddenPath,
  needsFullSample: boolean,
): Promise<{ finding?: Finding; presence?: Presence }> {
  const { facts, node, given, path, optional, before } = hidden;
  const declared = schemaFields(facts.shapes.get(node) ?? facts.stream, given);
  if (declared) return { finding: checkLookalikes(hidden, [declared]) };

  const newest = await facts.sampler.fieldsAt(node, { newestOnly: true });
  const presence = newest.length > 0 ? measurePresence(path, newest) : before;
  if (!needsFullSample && !isDoubtful(hidden, newest)) return { presence };

  const documents = [...newest, ...(await facts.sampler.fieldsAt(node))];
  const finding =
    (await checkAbsence(hidden, documents)) ??
    checkLookalikes(hidden, documents, before === 'all' && !optional) ??
    (await checkMistakenPath(hidden, documents));
  return { finding, presence };
}

/** The schema's fields, if the schema alone tells whether documents have the path. */
function schemaFields(shape: Shape, path: string): Fields | undefined {
  const { schema } = shape;
  const tells = schema?.some(({ name }) => name === path) === true || typeAt(shape, path) === 'absent';
  return schema && tells ? new Map(schema.map(({ name, type }) => [name, type])) : undefined;
}

function measurePresence(path: string, documents: Fields[]): Presence {
  const count = documents.filter((fields) => fields.has(path)).length;
  if (count === 0) return 'none';
  return count < documents.length ? 'some' : 'all';
}

/** Whether the path has become rarer in the newest documents, or they have a field that looks like it. */
function isDoubtful(hidden: HiddenPath, newest: Fields[]): boolean {
  const { facts, path, optional, before } = hidden;
  if (newest.length === 0) return false;
  if (before === undefined) return true;
  if (!optional && PRESENCES.indexOf(measurePresence(path, newest)) < PRESENCES.indexOf(before)) return true;
  if (accepts(LOOKALIKE, facts.pipeline)) return false;
  return (checkLookalikes(hidden, newest) ?? findIntendedField(hidden, newest)) !== undefined;
}

async function checkAbsence(hidden: HiddenPath, documents: Fields[]): Promise<Finding | undefined> {
  const { facts, node, given, path, optional, before, isExposed } = hidden;
  const names = namesIn(documents);
  if (optional || documents.length === 0 || names.includes(path)) return undefined;
  const exposed = names.filter(isExposed);
  const renamed = exposed.find(
    (name) => isNear(name, path) || (before === 'some' && extendsName(name, path)),
  );
  // A field that passed this check, and that only some documents had, may come and go.
  if (renamed === undefined && (before === 'none' || before === 'some')) return undefined;
  if ((await facts.sampler.search(node, given)).length > 0) return undefined;
  const mayBeForAnotherStream = renamed === undefined && before === undefined;
  if (mayBeForAnotherStream && (await facts.sampler.isInAnotherStream(node, given))) return undefined;

  const guess = renamed ?? closestMatch(path, exposed) ?? exposed.find((name) => extendsName(name, path));
  return {
    level: 'fatal',
    rule: 'hidden-field-absent',
    message: `No document of ${facts.stream.source.name} was found to have ${given} where ${nodeTitle(facts, node)} hides it, so a field of another name would be copied in clear.`,
    fix: `${guess ? `Did you mean ${guess}?` : `Its fields are ${formatList(names, 20)}.`} If the field is only rare, add \`optional: true\` there.`,
  };
}

/** A path may be absent if it is `optional`, or is meant for another stream. It may still be a mistake. */
async function checkMistakenPath(hidden: HiddenPath, documents: Fields[]): Promise<Finding | undefined> {
  const { facts, node, given } = hidden;
  const intended = findIntendedField(hidden, documents);
  if (intended === undefined || (await facts.sampler.search(node, given)).length > 0) return undefined;
  return lookalikeFinding(hidden, intended);
}

/**
 * The field that the job may have meant by a path which none of the documents has. A field of that name in another
 * place counts only when the path is new in the job, since names such as `id` are in many places.
 */
function findIntendedField({ path, before, isExposed }: HiddenPath, documents: Fields[]): string | undefined {
  const names = namesIn(documents);
  if (names.includes(path)) return undefined;
  // A flag such as `notify.email` holds nothing to hide.
  const isFlag = (name: string): boolean => documents.some((fields) => fields.get(name) === 'Boolean');
  return names
    .filter(isExposed)
    .find((name) => isNear(name, path) || (before === undefined && endsAlike(name, path) && !isFlag(name)));
}

/** Looks for an exposed field that seems to be the hidden one under another name. */
function checkLookalikes(hidden: HiddenPath, documents: Fields[], wasInAll = false): Finding | undefined {
  const { path, isExposed } = hidden;
  const respelt = namesIn(documents).filter((name) => normalizePath(name) === normalizePath(path));
  const other = [...respelt, ...substitutesFor(path, documents, wasInAll)].find(isExposed);
  return other === undefined ? undefined : lookalikeFinding(hidden, other);
}

function lookalikeFinding({ facts, node, given }: HiddenPath, other: string): Finding {
  // The job's other streams would have to be loaded again if their steps hid more.
  const hint = facts.pipeline.manyStreams
    ? ' Under `streams`, a step or an `accept` line can be for this stream alone.'
    : '';
  return {
    level: 'fatal',
    rule: LOOKALIKE,
    message: `Documents of ${facts.stream.source.name} have ${other}, which would be copied in clear. It looks like another name for ${given}, which ${nodeTitle(facts, node)} hides.`,
    fix: `Hide ${other} too, or in its place if ${given} is a mistake.${hint}`,
  };
}
