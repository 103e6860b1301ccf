/** Items complete in any order. Each is released only when it and all items before it are complete. */
export class OrderedRelease<Item> {
  private readonly waiting: { item?: Item }[] = [];

  /** Reserves the next slot. The returned function completes it, and returns the items that this releases. */
  reserve(): (item: Item) => Item[] {
    const slot: { item?: Item } = {};
    this.waiting.push(slot);
    return (item) => {
      slot.item = item;
      const gap = this.waiting.findIndex((each) => !('item' in each));
      return this.waiting.splice(0, gap < 0 ? this.waiting.length : gap).map((each) => each.item!);
    };
  }
}
