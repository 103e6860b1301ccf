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

/** Which fields reach a writer as they are. */
export interface Exposure {
  /** The paths that any node hides, without positions in arrays. */
  hidden: string[];
  /** The top-level fields that some writer takes, or absent for all. */
  taken?: string[];
}

/** Whether a field's value reaches some writer without being hidden. */
export function isInClear(name: string, { hidden, taken }: Exposure): boolean {
  return (
    (taken?.some((field) => isWithin(name, field)) ?? true) && !hidden.some((path) => isWithin(name, path))
  );
}

/** Returns a function that throws if a node's output has another spelling of a path that the node hides. */
export async function openSpellingGuard(
  guarded: GuardedPaths,
): Promise<(node: string, output: Batch) => void> {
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
