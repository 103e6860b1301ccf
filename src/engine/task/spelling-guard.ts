// A sample can miss the few documents that spell a hidden field in another way, so a task checks all that it reads.
import { loadSpellingFinder } from '../../job/plugins/registry.js';
import type { Batch } from '../../plugin/batch.js';
import { SyncError } from '../../plugin/errors.js';
import type { Selection } from '../../plugin/reader.js';
import type { InspectedSource } from '../inspect/inspect.js';
import { type Exposure, hidingByNode, isInClear, nodeTitle } from '../inspect/hiding/declarations.js';
import { withoutPositions } from '../inspect/checks/fields/field-names.js';

export const LOOKALIKE = 'hidden-field-lookalike';

/** What a task needs for the check, as plain data. */
export interface GuardedPaths extends Exposure {
  /** `title` names the node in a message. */
  paths: { node: string; title: string; path: string }[];
}

/** Throws if what a node has put out has another spelling of a path that the node hides. */
export type SpellingGuard = (node: string, output: Batch) => void;

export function guardedPaths(source: InspectedSource, { fields }: Selection): GuardedPaths | undefined {
  const paths = [...hidingByNode(source)].flatMap(([node, hiding]) =>
    (hiding.paths ?? []).map((path) => ({
      node,
      title: nodeTitle(source, node),
      path: withoutPositions(path),
    })),
  );
  if (paths.length === 0 || source.pipeline.accept.includes(LOOKALIKE)) return undefined;
  return { paths, hidden: paths.map(({ path }) => path), taken: fields };
}

export async function openSpellingGuard(guarded: GuardedPaths): Promise<SpellingGuard> {
  const finderFor = await loadSpellingFinder();
  const checks = guarded.paths.map((each) => ({ ...each, find: finderFor(each.path) }));
  return (node, output) => {
    for (const { title, path, find } of checks.filter((each) => each.node === node)) {
      const other = find(output).find((name) => isInClear(name, guarded));
      if (other === undefined) continue;
      throw new SyncError(
        'permanent',
        `A document has ${other}, which would be copied in clear. It is another spelling of ${path}, which ${title} hides.`,
        { fix: `Hide ${other} too. If it is another field, add ${LOOKALIKE} to the job's \`accept\`.` },
      );
    }
  };
}
