import type { ServerResponse } from 'node:http';

export interface Reply {
  status: number;
  type: string;
  body: string;
  headers?: Record<string, string>;
}

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With these two, the browser refuses to parse any string as markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const ALWAYS = {
  'content-security-policy': POLICY.join('; '),
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

export function text(status: number, line: string, headers?: Reply['headers']): Reply {
  return { status, type: 'text/plain; charset=utf-8', body: `${line}\n`, headers };
}

export function json(status: number, value: object): Reply {
  return { status, type: 'application/json', body: `${JSON.stringify(value)}\n` };
}

/** Node leaves the body out of a reply to HEAD. */
export function send(response: ServerResponse, { status, type, body, headers }: Reply): void {
  const content = { 'content-type': type, 'content-length': Buffer.byteLength(body) };
  response.writeHead(status, { ...ALWAYS, ...content, ...headers }).end(body);
}
