/** Releases items in the order they were taken in, each only after it and all before it are complete. */
export class Prefix<Item> {
  private readonly waiting: { item?: Item }[] = [];

  /** Reserves the next place. The returned function fills it, and gives the items that this releases. */
  reserve(): (item: Item) => Item[] {
    const place: { item?: Item } = {};
    this.waiting.push(place);
    return (item) => {
      place.item = item;
      const gap = this.waiting.findIndex((each) => !('item' in each));
      return this.waiting.splice(0, gap < 0 ? this.waiting.length : gap).map((each) => each.item!);
    };
  }
}
