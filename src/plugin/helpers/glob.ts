export function isGlob(pattern: string): boolean {
  return /[*?]/.test(pattern);
}

/** `*` and `?` only. These are names, not paths: dots, slashes and brackets stand for themselves. */
export function matchesGlob(name: string, pattern: string): boolean {
  const source = pattern
    .replace(/[\\^$.+()[\]{}|]/g, '\\$&')
    .replace(/\*+/g, '.*')
    .replaceAll('?', '.');
  return new RegExp(`^${source}$`, 'su').test(name);
}
