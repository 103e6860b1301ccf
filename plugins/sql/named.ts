/** The one of exactly that name, else the only one that differs in case. */
export function named<Item extends { name: string }>(items: readonly Item[], name: string): Item | undefined {
  const alike = items.filter((each) => each.name.toLowerCase() === name.toLowerCase());
  return alike.find((each) => each.name === name) ?? (alike.length === 1 ? alike[0] : undefined);
}
