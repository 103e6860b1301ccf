// The settings that requests carry, which override those of the user's profile.

const LIMITS = ['read', 'result', 'timeout', 'sort', 'group_by', 'distinct', 'set', 'join', 'transfer'];

/**
 * Every request carries these. A profile could otherwise hide rows, or let a query that meets a limit end early and
 * succeed. An insert would then be acknowledged with none of its rows stored. All values are the server's defaults,
 * which even a read-only user may ask for.
 */
export const NO_PARTIAL_RESULTS = {
  ...Object.fromEntries(LIMITS.map((limit) => [`${limit}_overflow_mode`, 'throw'])),
  read_overflow_mode_leaf: 'throw',
  timeout_overflow_mode_leaf: 'throw',
  limit: '0',
  offset: '0',
  use_query_cache: 0,
  skip_unavailable_shards: 0,
  do_not_merge_across_partitions_select_final: 0,
} as const;

/** A statement of this size is within the default limits on the length of its text and its syntax tree. */
const SHORT_BYTES = 50_000;

/** Raises those limits for a statement that lists keys or columns, and so may be of any length. */
export function querySizeSettings(statement: string): Record<string, string> {
  const bytes = Buffer.byteLength(statement);
  const room = String(10 * bytes);
  return bytes <= SHORT_BYTES
    ? {}
    : { max_query_size: room, max_ast_elements: room, max_expanded_ast_elements: room };
}
