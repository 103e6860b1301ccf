// The columns that Tidemark fills itself.
import { Output } from '../../../common/bson/output.js';
import { BsonView, Type, TYPE_ALIASES } from '../../../common/bson/view.js';
import { parseType } from '../../sql/types.js';
import type { LayoutColumn } from '../layout.js';
import { textValue } from './body.js';
import type { FieldTree } from './field-tree.js';

/** The values of the row that is being written. */
export interface RowFacts {
  tree: FieldTree;
  /** Little-endian, and wide enough for any integer column. */
  version: BsonView;
  /** The JSON for `_extra`. Empty if every value has a column. */
  extra: Output;
}

export type OwnWriter = (out: Output) => void;

const EMPTY_EXTRA = textValue('{}');

export function rowFacts(tree: FieldTree): RowFacts {
  return { tree, version: new BsonView(Buffer.alloc(32)), extra: new Output() };
}

export function ownWriter(
  column: Exclude<LayoutColumn, { role: 'field' }>,
  { tree, version, extra }: RowFacts,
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
        if (extra.length > 0) out.varint(extra.length);
        out.append(extra.length > 0 ? extra.written : EMPTY_EXTRA);
      };
  }
}
