export const VERSION = '_version';
export const DELETED = '_deleted';
export const EXTRA = '_extra';
export const SOURCE = '_source';
/** Stands for `_source` in the sorting key of a table that a second stream has joined. It is empty in the first one's rows. */
export const SOURCE_KEY = '_source_key';
export const KEY_TYPE = '_id_type';
export const OWN_COLUMNS: readonly string[] = [VERSION, DELETED, EXTRA, SOURCE, SOURCE_KEY, KEY_TYPE];

const MAX_NAME_BYTES = 200;
/** Names that ClickHouse keeps for virtual columns and for the parts of other columns. */
const TAKEN_NAME =
  /^_(row_exists|block_number|block_offset|part(ition)?(_\w+)?|table|database|shard_num|sample_factor)$|\.(null|size\d*|keys|values)$/;

export function canName(name: string): boolean {
  const isPrintable = /^[^\p{Cc}\uFFFD]+$/u.test(name);
  return (
    isPrintable &&
    Buffer.byteLength(name) <= MAX_NAME_BYTES &&
    !TAKEN_NAME.test(name) &&
    !OWN_COLUMNS.includes(name)
  );
}

/** For a field that must have a column: its own name if that can be had, else one like `source_extra`. */
export function columnName(field: string, isTaken: (name: string) => boolean): string {
  const base = canName(field)
    ? field
    : `source_${field.replace(/\W+/g, '_').slice(0, 100)}`.replace('__', '_');
  let name = base;
  for (let n = 2; isTaken(name); n++) name = `${base}_${n}`;
  return name;
}
