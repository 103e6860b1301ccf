/** Whether the dotted `path` is `outer` itself, or a field inside it. */
export function isWithin(path: string, outer: string): boolean {
  return `${path}.`.startsWith(`${outer}.`);
}
