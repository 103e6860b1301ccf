import type { StreamKey } from './store.js';

/** The reader's node in the one-reader, one-writer form. */
export const READER_NODE = 'reader';

/** What commands and results call a stream: `orders`, or in a graph `eu/orders`. */
export function labelOf({ node, stream }: Omit<StreamKey, 'job'>): string {
  return node === READER_NODE ? stream : `${node}/${stream}`;
}

/** Splits a label into its node and its stream, given the names of the job's readers. */
export function parseLabel(label: string, readers: readonly string[]): Omit<StreamKey, 'job'> {
  const node = readers.find((name) => name !== READER_NODE && label.startsWith(`${name}/`));
  return node ? { node, stream: label.slice(node.length + 1) } : { node: READER_NODE, stream: label };
}

/** The names that `--stream` or the library's `stream` gives. Undefined chooses every stream. */
export type StreamChoice = string | readonly string[] | undefined;

const namesIn = (choice: StreamChoice): string[] => [choice ?? []].flat();

/** Whether a stream is chosen: by its label, or by the name that it may share with other readers' streams. */
export function isChosen(key: Omit<StreamKey, 'job'>, choice: StreamChoice): boolean {
  return choice === undefined || namesIn(choice).some((name) => name === key.stream || name === labelOf(key));
}

/** The first chosen name that none of `keys` has. A command must refuse it, or it would do only a part of its work. */
export function unknownName(
  keys: readonly Omit<StreamKey, 'job'>[],
  choice: StreamChoice,
): string | undefined {
  return namesIn(choice).find((name) => !keys.some((key) => isChosen(key, name)));
}

const REBUILD_SUFFIX = '/rebuild';

/** An unfinished rebuild keeps its state under this name, as if it were another job. No job can have such a name. */
export function rebuildJobName(job: string): string {
  return job + REBUILD_SUFFIX;
}

export function isRebuildJobName(name: string): boolean {
  return name.endsWith(REBUILD_SUFFIX);
}
