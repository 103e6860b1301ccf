import { DATABASE, type Dataset } from '../dataset.js';
import { measure } from '../measure.js';
import type { Rig } from '../rig.js';
import type { Column } from '../shapes.js';
import { columnNames, createTable, TABLE } from '../table.js';

/** `mongodb()` reads no Decimal, LowCardinality or path. Those come as text, and the INSERT converts them. */
function source({ from, type }: Column) {
  const [field, ...path] = from.split('.');
  const asText = path.length > 0 || /^(Decimal|LowCardinality)/.test(type);
  return {
    declaration: `${field} ${asText ? 'String' : type}`,
    expression: path.length > 0 ? `JSONExtractString(${field}, '${path.join("', '")}')` : field,
  };
}

/** ClickHouse's own `INSERT … SELECT FROM mongodb()`. */
export async function tableFunction(rig: Rig, { shape, collection }: Dataset) {
  const sources = shape.columns.map(source);
  const structure = sources.map(({ declaration }) => declaration.replaceAll("'", "''")).join(', ');
  await createTable(rig, shape);
  return measure(rig, () =>
    rig.sql(`
      INSERT INTO ${TABLE} (${columnNames(shape)})
      SELECT ${sources.map(({ expression }) => expression).join(', ')}
      FROM mongodb('${new URL(DATABASE, rig.mongod.url)}', '${collection.collectionName}', '${structure}')`),
  );
}
