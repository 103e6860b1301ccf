// The options that the readers and the writers of all SQL servers share.
/* eslint-disable @typescript-eslint/explicit-function-return-type -- a schema is its own type */
import { z } from 'zod';
import { DATABASE_MISSING, loginOptions, tlsOption } from '../../common/connection/login.js';
import { escapingAdvice } from '../../common/connection/url.js';
import { complain, statementsOption } from '../../common/options.js';
import type { Dialect } from '../dialect.js';
import { type LoginOptions, parseUrl, TLS_MODES } from './login.js';

export function exampleUrl({ schemes, port }: Dialect): string {
  return `${schemes[0]}://user:password@host:${port}/database`;
}

export function urlOption(dialect: Dialect) {
  return z
    .string()
    .trim()
    .refine(
      (text) => parseUrl(text, dialect.schemes) !== undefined,
      `must be a URL such as ${exampleUrl(dialect)}, with no parameter but sslmode (${TLS_MODES.join(', ')}); ${escapingAdvice('/ ? #')}`,
    );
}

const pooling = z
  .enum(['transaction', 'session'])
  .optional()
  .describe('How long a pooler lends a session. Default: transaction, if a pooler or a proxy answers.');

/** The options beside `url`. Refine the result with `checkDatabase`. */
export function connectionOptions(dialect: Dialect) {
  return {
    ...loginOptions,
    tls: tlsOption.describe(
      'Requires TLS, and verifies the server as `?sslmode=verify-full` in the URL does.',
    ),
    session: statementsOption(dialect.lexer).describe(
      'Statements, such as SET, that apply to all of its SQL.',
    ),
    ...((dialect.pooling ? { pooling } : {}) as { pooling: typeof pooling }),
  };
}

export function checkDatabase({ schemes }: Dialect) {
  return ({ url, database }: LoginOptions, context: z.RefinementCtx): void => {
    if (!database && [url].flat().some((each) => parseUrl(each, schemes)?.database === ''))
      complain(context, 'database', DATABASE_MISSING);
  };
}
