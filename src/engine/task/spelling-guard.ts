// A sample can miss the few documents that spell a hidden field in another way, so a task checks all that it reads.
import { loadSpellingFinder } from '../../job/plugins/registry.js';
import type { Batch } from '../../plugin/batch.js';
import { SyncError } from '../../plugin/errors.js';
import { isWithin } from '../../plugin/helpers/field-names.js';

export const LOOKALIKE = 'hidden-field-lookalike';

/** What a task needs for the check, as plain data. */
export interface GuardedPaths extends Exposure {
  /** `title` names the node in a message. */
  paths: { node: string; title: string; path: string }[];
}

/** Throws if what a node has put out has another spelling of a path that the node hides. */
export type SpellingGuard = (node: string, output: Batch) => void;

/** Which fields reach a writer as they are. */
export interface Exposure {
  /** The paths that any node hides, without positions in arrays. */
  hidden: string[];
  /** The top-level fields that some writer takes, or absent for all. */
  taken?: string[];
}

export function isInClear(name: string, { hidden, taken }: Exposure): boolean {
  return (
    (taken?.some((field) => isWithin(name, field)) ?? true) && !hidden.some((path) => isWithin(name, path))
  );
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
