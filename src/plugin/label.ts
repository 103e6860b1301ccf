import type { StreamKey } from './store.js';

/** The reader's node in the one-reader, one-writer form. */
export const READER_NODE = 'reader';

/** What commands and results call a stream: `orders`, or in a graph `eu/orders`. */
export function labelOf({ node, stream }: Omit<StreamKey, 'job'>): string {
  return node === READER_NODE ? stream : `${node}/${stream}`;
}

/** The reverse, given the names of the job's readers. */
export function parseLabel(label: string, readers: readonly string[]): Omit<StreamKey, 'job'> {
  const node = readers.find((name) => name !== READER_NODE && label.startsWith(`${name}/`));
  return node ? { node, stream: label.slice(node.length + 1) } : { node: READER_NODE, stream: label };
}

/** Whether `--stream` names it: by its label, or by the name that it may share with other readers' streams. */
export function isChosen(key: Omit<StreamKey, 'job'>, chosen: string | undefined): boolean {
  return chosen === undefined || chosen === key.stream || chosen === labelOf(key);
}
