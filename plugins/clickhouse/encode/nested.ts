// `items.sku Array(String)` is how ClickHouse spells a Nested column: the `sku` of each of the `items`.
import { type Source, Type, Walker } from '../../common/bson.js';
import { Output } from '../../common/output.js';
import type { Census, FieldPath } from '../census.js';
import { parseType } from '../column-type.js';
import type { LayoutColumn } from '../layout.js';
import { FieldTree } from './field-tree.js';
import { writeLeftovers } from './leftovers.js';

/** For a column that can take an array of documents apart: that array's name, and the path within each item. */
export function nestingOf(column: LayoutColumn): { parent: string; inner: FieldPath } | undefined {
  if (column.role !== 'field' || column.shape) return undefined;
  const [parent, ...inner] = column.paths.at(-1)!;
  return inner.length > 0 && parseType(column.type).kind === 'array' ? { parent: parent!, inner } : undefined;
}

/** Finds the fields of Nested items that no column reads. */
export class NestedItems {
  private readonly trees = new Map<string, FieldTree>();
  private readonly scratch = new Output();

  constructor(columns: readonly LayoutColumn[]) {
    for (const { parent, inner } of columns.flatMap((column) => nestingOf(column) ?? [])) {
      const tree = this.trees.get(parent) ?? new FieldTree();
      tree.field(inner).isRead = true;
      this.trees.set(parent, tree);
    }
  }

  /** Takes any value that has no column of its own, and looks into it if Nested columns have. */
  countUnread(path: FieldPath, source: Source, type: Type, at: number, census: Census): void {
    const tree = type === Type.Array && path.length === 1 && this.trees.get(path[0]!);
    if (!tree) return;
    for (const item = new Walker(source, at); item.next();) {
      if (item.type !== Type.Document) continue;
      tree.scan(source, item.at);
      if (!tree.hasLeftovers) continue;
      this.scratch.length = 0;
      writeLeftovers(this.scratch, tree, source, item.at, (inner, value) => {
        census.add([...path, ...inner], source, value.type, value.at);
      });
    }
  }
}
