import { holdsJson } from '../../sql/types.js';
import type { Layout, LayoutColumn } from '../layout.js';
import { deduplicates, storageOf, type Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';

/**
 * With the server's defaults, the JSON type would make a date of any text that looks like one, and lose its zone.
 * It would also give the items of an array one type, so that `[5, true]` became `[5, 1]`.
 */
const JSON_SETTINGS = {
  input_format_binary_read_json_as_string: 1,
  input_format_try_infer_dates: 0,
  input_format_try_infer_datetimes: 0,
  input_format_try_infer_integers: 1,
  input_format_json_try_infer_numbers_from_strings: 0,
  input_format_json_read_bools_as_numbers: 0,
  input_format_json_read_bools_as_strings: 0,
  input_format_json_read_numbers_as_strings: 0,
  input_format_json_read_arrays_as_strings: 0,
  input_format_json_read_objects_as_strings: 0,
};

/** Each overrides a user's profile that would make an acknowledgement mean less than "stored". */
export function insertSettings(
  table: Table,
  { stream }: Target,
  columns: readonly LayoutColumn[],
): Layout['settings'] {
  return {
    async_insert: 0,
    // A table's own `async_insert` counts whatever the query says.
    wait_for_async_insert: 1,
    materialized_views_ignore_errors: 0,
    input_format_with_names_use_header: 1,
    input_format_with_types_use_header: 1,
    input_format_native_allow_types_conversion: 0,
    input_format_skip_unknown_fields: 0,
    input_format_defaults_for_omitted_fields: 1,
    ...(/PARTITION BY/.test(table.definition) || table.engine === 'Distributed' || table.views.length > 0
      ? { max_partitions_per_insert_block: 0 }
      : {}),
    // A batch has each key once, so merging its rows among themselves would be wasted work.
    ...(deduplicates(table) && stream.key.length > 0 && { optimize_on_insert: 0 }),
    ...(table.engine === 'Distributed' && { distributed_foreground_insert: 1 }),
    // The tables behind a Distributed one may be replicated, where this server cannot see them.
    ...(/^(Replicated|Distributed)/.test(storageOf(table).engine) && { insert_quorum: 'auto' }),
    ...(columns.some(({ type }) => holdsJson(type)) && JSON_SETTINGS),
  };
}
