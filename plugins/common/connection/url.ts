// Parses the URL of a database server. No error here quotes the URL, because it may hold a password.

type UrlParts = Pick<URL, 'username' | 'password' | 'pathname' | 'search' | 'hash'>;

/** The login and the database that a URL names, percent-decoded. A part that the URL leaves out is empty. */
export interface UrlLogin {
  username: string;
  password: string;
  database: string;
}

/**
 * A password with an unescaped / ? or # ends the host part of the URL early. A piece of the password would then be
 * used as the host, and be shown in errors.
 */
function hasUnescapedPassword({ pathname, search, hash }: UrlParts): boolean {
  return `${pathname}${hash}`.includes('@') || /^\?[^=]*@/.test(search);
}

/**
 * Returns undefined if the text is no URL, or if its login or path has a character that must be percent-encoded.
 * `Parser` is `URL`, or a driver's own class for URLs with several hosts.
 */
export function parseServerUrl<Url extends UrlParts>(
  text: string,
  Parser: new (text: string) => Url,
): (UrlLogin & { url: Url }) | undefined {
  try {
    const url = new Parser(text);
    if (hasUnescapedPassword(url)) return undefined;
    return {
      url,
      username: decodeURIComponent(url.username),
      password: decodeURIComponent(url.password),
      database: decodeURIComponent(url.pathname.slice(1)),
    };
  } catch {
    return undefined;
  }
}

/** The end of the message for a URL that cannot be parsed. `characters` are those that need escaping. */
export function escapingAdvice(characters: string): string {
  return `in a name or a password percent-encode any ${characters} or %, or move the password to \`password\``;
}
