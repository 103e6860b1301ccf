// The options that say where the server and the database are.
import { ConnectionString } from 'mongodb-connection-string-url';
import { z } from 'zod';
import { option } from '../../../src/plugin/index.js';
import { hasUnescapedPassword } from '../../common/connection/url.js';

function parseUrl(url: string): ConnectionString | undefined {
  try {
    const parsed = new ConnectionString(url);
    // Throws on a bare %, as the parser does for the login alone.
    decodeURIComponent(parsed.pathname);
    // In mongodb://bob:p@ss?w=rd@host, the driver would take `ss` for the host.
    const mayEndInQuery = /^[^/]*\/\/[^/]*\?.*@/.test(url);
    return hasUnescapedPassword(parsed) || mayEndInQuery ? undefined : parsed;
  } catch {
    // Its message would quote the password.
    return undefined;
  }
}

export const serverOptions = {
  url: z
    .string()
    .trim()
    .refine(
      (text) => parseUrl(text) !== undefined,
      'must be a connection string such as mongodb://user:password@host:27017; in a name or a password percent-encode any @ : / ? # or %, or move the password to `password`',
    )
    .describe('Any MongoDB connection string.'),
  username: option.text.optional().describe("Default: the URL's."),
  password: option.text.optional().describe("Default: the URL's."),
  database: option.name.optional().describe("Default: the URL's."),
};

type Given = z.output<z.ZodObject<typeof serverOptions>>;

export type ServerOptions = Given & { database: string };

export function withDatabase<Options extends Given>(
  options: Options,
  context: z.RefinementCtx,
): Options & ServerOptions {
  const database = options.database ?? decodeURIComponent(parseUrl(options.url)?.pathname.slice(1) ?? '');
  const complain = (message: string): void => {
    context.addIssue({ code: 'custom', path: ['database'], message });
  };
  if (!database) complain('is missing, and the URL names none');
  if (/[/\\. "$\0]/.test(database)) complain('must not hold a space or any of / \\ . " $');
  return { ...options, database };
}
