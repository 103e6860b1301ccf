/** With an unescaped / ? or # in a password, a part of it is taken for the host, to be dialled and shown in errors. */
export function hasUnescapedPassword({
  pathname,
  search,
  hash,
}: Pick<URL, 'pathname' | 'search' | 'hash'>): boolean {
  return `${pathname}${hash}`.includes('@') || /^\?[^=]*@/.test(search);
}
