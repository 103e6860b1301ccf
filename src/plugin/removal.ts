// How a destination removes rows for good, so that their values leave its disk too.

/**
 * Removes the rows that one stream wrote before it is loaded again, and leaves all other rows. It must be safe to
 * repeat. Removing them `after` the load is better where versions allow it, since the table then never is empty.
 */
export type Purger = (
  | { when: 'before'; removeAll(stop: AbortSignal): Promise<void> }
  | { when: 'after'; removeBelow(version: bigint, stop: AbortSignal): Promise<void> }
) & {
  /** Set if the rows have no label, so that it removes all. The engine then looks for another job that writes here. */
  takesAllRows?: boolean;
  /** Asked before anything is written. If the removal would fail, as without a grant, it says what the user must do. */
  obstacle?(): Promise<string | undefined>;
};

/** The part of a `Destination` that removes rows. */
export interface Removal {
  /** Absent if it cannot remove rows, or cannot tell which are this stream's. */
  purger?: Purger;
}
