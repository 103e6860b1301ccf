// ClickHouse stores `lines Nested(sku String, qty Int32)` as two columns: `lines.sku Array(String)` and
// `lines.qty Array(Int32)`. Tidemark works with those columns too, also before the table exists.
import { splitList } from '../../sql/expression.js';
import type { Column } from '../../sql/catalog.js';
import { unquote } from '../../sql/lexer.js';

const NESTED = /^\s*Nested\s*\((.*)\)\s*$/s;
const NAME_AND_TYPE = /^(`(?:[^`\\]|\\.)*`|[\w.]+)\s*(.*)$/s;

/** The columns that ClickHouse makes of this one, which is only itself unless it is Nested. */
export function flattened<Given extends Pick<Column, 'name' | 'type'>>(column: Given): Given[] {
  const [, fields] = NESTED.exec(column.type) ?? [];
  if (fields === undefined) return [column];
  return splitList(fields).map((field) => {
    const [, name = '', type = ''] = NAME_AND_TYPE.exec(field) ?? [];
    const inner = name.startsWith('`') ? unquote(name) : name;
    return { ...column, name: `${column.name}.${inner}`, type: `Array(${type})` };
  });
}
