export function isGlob(pattern: string): boolean {
  return /[*?]/.test(pattern);
}

/**
 * Only `*` and `?` are wildcards. These are names and not paths, so dots, slashes and brackets are ordinary characters.
 */
export function matchesGlob(name: string, pattern: string): boolean {
  const source = pattern
    .replace(/[\\^$.+()[\]{}|]/g, '\\$&')
    .replace(/\*+/g, '.*')
    .replaceAll('?', '.');
  return new RegExp(`^${source}$`, 'su').test(name);
}
