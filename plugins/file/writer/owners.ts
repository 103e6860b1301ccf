// Which stream writes to each path, among all the writers of this process.
import { SyncError } from '../../../src/plugin/index.js';

const owners = new Map<string, { writer: object; label: string }>();

/** Refuses a path that another stream or writer has, as placeholders or two nodes can bring about. */
export function own(path: string, writer: object, label: string): void {
  const key = process.platform === 'linux' ? path : path.toLowerCase();
  const owner = owners.get(key) ?? { writer, label };
  if (owner.writer !== writer || owner.label !== label)
    throw SyncError.refused(
      `${owner.label === label ? `Two writers of ${label}` : `${owner.label} and ${label}`} would share ${path}.`,
      'Give each a `path` of its own.',
    );
  owners.set(key, owner);
}

export function disown(writer: object): void {
  for (const [key, owner] of owners) if (owner.writer === writer) owners.delete(key);
}
