import { type Source, Type, Walker } from '../../common/bson.js';
import { writeJson, writeJsonString } from '../../common/extended-json.js';
import type { Output } from '../../common/output.js';
import type { FieldPath } from '../census.js';
import type { Field, FieldTree } from './field-tree.js';

/** Hears of each value that no column holds. `spilled` means that it has a column, and did not fit. */
export type OnLeftover = (path: FieldPath, value: Walker, spilled: boolean) => void;

/**
 * Writes, as one Extended JSON object, the values of the document last scanned that no column holds. They keep
 * their places in it, so that the columns and this object together give the document back.
 */
export function writeLeftovers(
  out: Output,
  tree: FieldTree,
  source: Source,
  start: number,
  onLeftover: OnLeftover,
): void {
  const write = (parent: Field, documentAt: number): boolean => {
    const opening = out.length;
    out.ascii('{');
    for (const value = new Walker(source, documentAt); value.next();) {
      const found = parent.child(source, value.nameAt, value.at - 1);
      const field = found?.at === value.at ? found : undefined;
      const spilled = field?.spilledIn === tree.scans;
      if (field?.isRead && !spilled) continue;

      const before = out.length;
      if (before > opening + 1) out.ascii(',');
      writeJsonString(out, source, value.nameAt, value.at - 1);
      out.ascii(':');
      if (field?.isOpened && value.type === Type.Document && value.end - value.at > 5) {
        if (!write(field, value.at)) out.length = before;
      } else {
        writeJson(out, source, value.type, value.at);
        onLeftover([...parent.path, value.name], value, spilled);
      }
    }
    out.ascii('}');
    return out.length > opening + 2;
  };
  write(tree.root, start);
}
