// The columns that Tidemark fills itself.
import { BsonView, Type, TYPE_ALIASES } from '../../../common/bson/view.js';
import { Output } from '../../../common/bson/output.js';
import { parseType } from '../../sql/types.js';
import type { LayoutColumn } from '../layout.js';
import { textValue } from './body.js';
import type { FieldTree } from './field-tree.js';

/** What is known of the row being written. */
export interface RowFacts {
  tree: FieldTree;
  /** Little-endian, and wide enough for any integer column. */
  version: BsonView;
  /** The JSON of the values that no column holds, or nothing. */
  leftovers: Output;
}

export type OwnWriter = (out: Output) => void;

const NOTHING_LEFT = textValue('{}');

export function rowFacts(tree: FieldTree): RowFacts {
  return { tree, version: new BsonView(Buffer.alloc(32)), leftovers: new Output() };
}

export function ownWriter(
  column: Exclude<LayoutColumn, { role: 'field' }>,
  { tree, version, leftovers }: RowFacts,
): OwnWriter {
  switch (column.role) {
    case 'version': {
      const { size } = parseType(column.type) as { size: number };
      return (out) => {
        out.copy(version, 0, size);
      };
    }
    case 'constant': {
      const bytes = textValue(column.value);
      return (out) => {
        out.append(bytes);
      };
    }
    case 'keyType': {
      const field = tree.field(column.path);
      const texts = new Map(
        Object.values(TYPE_ALIASES).map((alias) => [alias, textValue(alias === column.usual ? '' : alias)]),
      );
      return (out) => {
        out.append(texts.get(TYPE_ALIASES[field.seenIn === tree.scans ? field.type : Type.Missing])!);
      };
    }
    case 'extra':
      return (out) => {
        if (leftovers.length > 0) out.varint(leftovers.length);
        out.append(leftovers.length > 0 ? leftovers.written : NOTHING_LEFT);
      };
  }
}
