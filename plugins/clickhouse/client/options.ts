// The options that say where the server and the database are.
import { z } from 'zod';
import { option } from '../../../src/plugin/index.js';
import { hasUnescapedPassword } from '../../common/connection/url.js';

const URL_PARAMETERS = ['user', 'username', 'password', 'database'];

function parseUrl(text: string): URL | undefined {
  try {
    const url = new URL(text);
    // Throws on a bare %, so that the client can decode these without checking.
    for (const part of [url.username, url.password, url.pathname]) decodeURIComponent(part);
    return text.includes('#') ? undefined : url;
  } catch {
    return undefined;
  }
}

function urlProblem(text: string): string | undefined {
  const url = parseUrl(text);
  if (!url || !/^https?:$/.test(url.protocol) || hasUnescapedPassword(url)) {
    return 'must be the HTTP address, such as http://user:password@host:8123; in a name or a password percent-encode any / \\ ? # or %, or move the password to `password`';
  }
  const isKnown = [...url.searchParams.keys()].every((name) => URL_PARAMETERS.includes(name));
  return isKnown ? undefined : `takes no parameters but ${URL_PARAMETERS.join(', ')}`;
}

export function checked(problemOf: (text: string) => string | undefined): z.ZodString {
  return z
    .string()
    .trim()
    .superRefine((text, context) => {
      const message = problemOf(text);
      if (message) context.addIssue({ code: 'custom', message });
    });
}

export const serverOptions = {
  url: checked(urlProblem).describe('http(s)://user:password@host:8123'),
  username: option.text.optional().describe("Default: the URL's."),
  password: option.text.optional().describe("Default: the URL's."),
  tls: z
    .strictObject({
      ca: z.string().optional().describe('The authority to trust.'),
      cert: z.string().optional().describe('A client certificate.'),
      key: z.string().optional().describe('Its private key.'),
    })
    .optional()
    .describe('PEM files: the authority to trust, and a client certificate with its key.'),
  database: option.name.optional().describe("Default: the URL's, else `default`."),
};

export type ServerOptions = z.output<z.ZodObject<typeof serverOptions>>;
