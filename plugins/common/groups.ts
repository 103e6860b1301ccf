/** Splits items into groups of at most `count`. A group also ends with the item that brings it to `bytes`. */
export function* inGroups<Item>(
  items: Iterable<Item>,
  { count = Infinity, bytes = Infinity },
  sizeOf: (item: Item) => number = () => 0,
): Generator<Item[]> {
  let group: Item[] = [];
  let size = 0;
  for (const item of items) {
    group.push(item);
    size += sizeOf(item);
    if (group.length < count && size < bytes) continue;
    yield group;
    [group, size] = [[], 0];
  }
  if (group.length > 0) yield group;
}
