// Works out what `sync rebuild` has to do for one table, from the comments that earlier attempts have left.
import type { Finding, Rebuild, RebuildRequest } from '../../../../src/plugin/index.js';
import { type Builds, findBuilds } from '../../sql/builds.js';
import type { Table } from '../../sql/catalog.js';
import { displayName } from '../../sql/quote.js';
import { checkTableOptions } from '../checks/table-options.js';
import type { Target } from '../target.js';
import { checkRebuild } from './checks.js';
import { definitionLines, readDefinition } from './definition.js';
import { findDependents } from './dependents.js';
import { type DefinedTable, designNextTable, hashInheritedParts } from './design.js';
import { boundToName, needsPlainTable, newStorageName, prefersView } from './placement.js';
import { whyNotRebuildable } from './scope.js';
import { measureSpace, SPACE_UNKNOWN } from './space.js';
import { type Start, TableRebuild } from './table-rebuild.js';

/** A job that has not run for this many rebuilds of its table is refused, as for any table that was replaced. */
const REMEMBERED_TABLES = 20;

async function define({ server }: Target, table: Table): Promise<DefinedTable> {
  return { table, definition: await readDefinition(server, table) };
}

/** The table that an undo returns to: the one that the last rebuild has replaced, unless that was an undo itself. */
function findUndoTable(live: Table, { next, kept }: Builds): Table | undefined {
  const last = kept.find(({ uuid }) => uuid === live.metadata?.replaces?.[0]);
  return next ?? (last?.metadata?.build?.isUndo ? undefined : last);
}

/** After an undo, every run would be refused if the job still described the table that is given up. */
async function checkJobIsRestored(target: Target, table: Table): Promise<Finding[]> {
  const fix = 'Put the job back as it was before the rebuild, and then use --undo again.';
  const findings = await checkTableOptions(table, target.at(table, table));
  return findings.map((finding) => ({ ...finding, fix }));
}

export async function planRebuild(
  target: Target,
  live: Table | undefined,
  request: RebuildRequest,
): Promise<Rebuild | string> {
  const { server, name } = target;
  const { jobDigest, isUndo } = request;
  if (!live) return `${displayName(name)} does not exist yet, and \`sync run\` creates it.`;
  const obstacle = whyNotRebuildable(live, target);
  if (obstacle) return obstacle;

  const old = await define(target, live);
  const builds = await findBuilds(server, name, live);
  const before = definitionLines(old.definition);
  const withoutChecks = (stage: Rebuild['stage']): Rebuild =>
    new TableRebuild(target, request, { stage, definitions: { before, after: before }, findings: [] });
  const ofLive = live.metadata?.build;
  if (ofLive?.role === 'next' && ofLive.digest?.startsWith(jobDigest) && (ofLive.isUndo ?? false) === isUndo)
    return withoutChecks('swapped');
  if (isUndo && builds.next && !builds.next.metadata?.build?.isUndo) return withoutChecks('unwanted');

  const dependents = await findDependents(server, live);
  const hasView = target.hasView || (prefersView(target) && needsPlainTable(dependents).length === 0);
  const digest = [jobDigest, hashInheritedParts(old, target), Number(hasView), Number(isUndo)].join(':');
  const isBegun = builds.next?.metadata?.build?.digest === digest;
  const existing = isUndo ? findUndoTable(live, builds) : isBegun ? builds.next : undefined;
  if (isUndo && !existing) return `${displayName(name)} has no old table to return to.`;

  const metadata: Start['metadata'] = {
    build: {
      of: name.name,
      role: 'next',
      digest,
      isUndo: isUndo || undefined,
      until: existing?.metadata?.build?.until,
    },
    replaces: [live.uuid!, ...(live.metadata?.replaces ?? [])]
      .filter((uuid) => uuid !== existing?.uuid)
      .slice(0, REMEMBERED_TABLES),
  };
  const discarded = builds.next?.metadata?.build?.isUndo ? undefined : builds.next;
  const next = existing
    ? await define(target, existing)
    : await designNextTable(old, target, await newStorageName(target, discarded), {
        ...metadata,
        view: hasView ? name.name : undefined,
      });
  const space = await measureSpace(target, live, next.table);
  const findings = [
    ...(isUndo ? await checkJobIsRestored(target, next.table) : []),
    ...(await checkRebuild({ target, old, next, dependents })),
    ...(space ? [] : [SPACE_UNKNOWN]),
  ];
  return new TableRebuild(target, request, {
    stage: isBegun ? 'begun' : 'new',
    definitions: { before, after: definitionLines(next.definition) },
    findings,
    space,
    start: isBegun ? undefined : { next, metadata },
    keepsStorageName: target.hasView && boundToName(dependents).length > 0,
  });
}
