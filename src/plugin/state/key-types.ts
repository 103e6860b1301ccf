// A step may record the type of a key field in the shared state. Such an entry holds no value of a document, so the copy
// of the state always includes it.
import type { RunVariables } from '../task.js';

const KIND = 'hashed key';

/** The name of the entry for a field. Its value must be the name of a type. */
export function keyTypeEntry({ node, reader, stream }: RunVariables, field: string): string {
  return JSON.stringify([KIND, node, reader, stream, field]);
}

export function isKeyTypeEntry(name: string): boolean {
  return name.startsWith(`["${KIND}",`);
}
