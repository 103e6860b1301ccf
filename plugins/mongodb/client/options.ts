// The options that say where the server and the database are, and how to log in.
import { ConnectionString } from 'mongodb-connection-string-url';
import { z } from 'zod';
import { DATABASE_MISSING, loginOptions } from '../../common/connection/login.js';
import { escapingAdvice, parseServerUrl, type UrlLogin } from '../../common/connection/url.js';
import { complain } from '../../common/options.js';

function parseUrl(text: string): UrlLogin | undefined {
  // In mongodb://bob:p@ss?w=rd@host, the driver would take `ss` for the host.
  const mayHavePasswordInQuery = /^[^/]*\/\/[^/]*\?.*@/.test(text);
  return mayHavePasswordInQuery ? undefined : parseServerUrl(text, ConnectionString);
}

export const serverOptions = {
  url: z
    .string()
    .trim()
    .refine(
      (text) => parseUrl(text) !== undefined,
      `must be a connection string such as mongodb://user:password@host:27017; ${escapingAdvice('@ : / ? #')}`,
    )
    .describe('Any MongoDB connection string.'),
  ...loginOptions,
};

type Given = z.output<z.ZodObject<typeof serverOptions>>;

export type ServerOptions = Given & { database: string };

/** Fills in `database` from the URL, and checks it. */
export function withDatabase<Options extends Given>(
  options: Options,
  context: z.RefinementCtx,
): Options & ServerOptions {
  const database = options.database ?? parseUrl(options.url)?.database ?? '';

  if (!database) complain(context, 'database', DATABASE_MISSING);
  if (/[/\\. "$\0]/.test(database))
    complain(context, 'database', 'must not hold a space or any of / \\ . " $');
  return { ...options, database };
}
