// The `_extra` column holds, as Extended JSON, the values that no other column holds.
import { writeJson, writeJsonString } from '../../../common/bson/extended-json.js';
import type { Output } from '../../../common/bson/output.js';
import { type BsonView, Type, Walker } from '../../../common/bson/view.js';
import type { FieldPath } from '../layout.js';
import type { FieldNode, FieldTree } from './field-tree.js';

/** An `overflowed` value has a column, but does not fit it. The others have none. */
export type ExtraKind = 'unmapped' | 'unmappedInItems' | 'overflowed';

/** Is called for each value that no column holds. */
export type OnExtra = (path: FieldPath, value: Walker, kind: ExtraKind) => void;

/**
 * Writes, as one Extended JSON object, the values of the document last scanned that no column holds. They keep
 * their places in it, so that the columns and this object together give the document back. Returns whether
 * there were any.
 */
export function writeExtra(
  out: Output,
  tree: FieldTree,
  source: BsonView,
  start: number,
  onExtra: OnExtra,
): boolean {
  const write = (parent: FieldNode, documentAt: number): boolean => {
    const opening = out.length;
    out.ascii('{');
    for (const value = new Walker(source, documentAt); value.next();) {
      const found = parent.child(source, value.nameAt, value.at - 1);
      const field = found?.at === value.at ? found : undefined;
      const overflowed = field?.overflowedIn === tree.scans;
      if (field?.isRead && !overflowed) continue;

      const before = out.length;
      if (before > opening + 1) out.ascii(',');
      writeJsonString(out, source, value.nameAt, value.at - 1);
      out.ascii(':');
      if (field?.hasReadChildren && value.type === Type.Document && value.end - value.at > 5) {
        if (!write(field, value.at)) out.length = before;
      } else if (field?.items && value.type === Type.Array && !overflowed) {
        if (!writeItemsExtra(out, field.items, source, value.at, onExtra)) out.length = before;
      } else {
        writeJson(out, source, value.type, value.at);
        onExtra([...parent.path, value.name], value, overflowed ? 'overflowed' : 'unmapped');
      }
    }
    out.ascii('}');
    return out.length > opening + 2;
  };
  return write(tree.root, start);
}

/** The same for an array that Nested columns read. Every item keeps its place, as `{}` if nothing is left of it. */
function writeItemsExtra(
  out: Output,
  tree: FieldTree,
  source: BsonView,
  start: number,
  onExtra: OnExtra,
): boolean {
  const onItemExtra: OnExtra = (path, value) => {
    onExtra(path, value, 'unmappedInItems');
  };
  const opening = out.length;
  let hasAny = false;
  out.ascii('[');
  for (const item = new Walker(source, start); item.next();) {
    if (out.length > opening + 1) out.ascii(',');
    if (item.type === Type.Document) {
      tree.scan(source, item.at);
      if (tree.hasExtra) hasAny = writeExtra(out, tree, source, item.at, onItemExtra) || hasAny;
      else out.ascii('{}');
    } else {
      writeJson(out, source, item.type, item.at);
      hasAny = true;
    }
  }
  out.ascii(']');
  return hasAny;
}
