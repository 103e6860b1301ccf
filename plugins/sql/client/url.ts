import { hasUnescapedPassword } from '../../common/connection/url.js';

export const TLS_MODES = ['disable', 'prefer', 'require', 'verify-ca', 'verify-full'] as const;

/** What a URL says. Empty text stands for a part that it leaves out. */
export interface Address {
  host: string;
  port: number | undefined;
  username: string;
  password: string;
  database: string;
  tlsMode: (typeof TLS_MODES)[number] | undefined;
}

/** Undefined if it is no URL of one of these schemes, or has a parameter other than a known `sslmode`. */
export function parseUrl(text: string, schemes: readonly string[]): Address | undefined {
  try {
    const url = new URL(text);
    const tlsMode = TLS_MODES.find((mode) => url.search === `?sslmode=${mode}`);
    const isWhole = url.hostname && !url.hash && !hasUnescapedPassword(url) && (tlsMode ?? !url.search);
    if (!isWhole || !schemes.includes(url.protocol.slice(0, -1))) return undefined;
    return {
      host: url.hostname.replace(/^\[(.*)\]$/, '$1'),
      port: url.port ? Number(url.port) : undefined,
      username: decodeURIComponent(url.username),
      password: decodeURIComponent(url.password),
      database: decodeURIComponent(url.pathname.slice(1)),
      tlsMode,
    };
  } catch {
    // Its message would quote the password.
    return undefined;
  }
}
