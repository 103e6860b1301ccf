import { HIDDEN } from '../job/secrets/redact.js';
import { SyncError } from '../plugin/errors.js';
import type { TemporalServer } from './server.js';

/** Those of gRPC's statuses that are no plain outage. */
const STATUS = {
  invalidArgument: 3,
  notFound: 5,
  permissionDenied: 7,
  resourceExhausted: 8,
  unimplemented: 12,
  unauthenticated: 16,
};
const REFUSALS: unknown[] = [
  STATUS.invalidArgument,
  STATUS.notFound,
  STATUS.permissionDenied,
  STATUS.unauthenticated,
];

/** A failed request. It is an outage unless the server has refused it. */
export function serverError({ address, namespace, apiKey }: TemporalServer, thrown: unknown): SyncError {
  const { cause = thrown } = thrown as Error;
  const { code, details, message } = cause as Error & { code?: number; details?: string };
  const words = (details?.length ? details : message)
    .replace(/\s+/g, ' ')
    .replace(/[. ]*(Resolution note:\s*)?$/, '');
  const text = apiKey ? words.replaceAll(apiKey, HIDDEN) : words;
  if (REFUSALS.includes(code) || (thrown as Error).name === 'NamespaceNotFoundError')
    return SyncError.refused(
      `Temporal at ${address} refuses: ${text}.`,
      `Check the namespace (${namespace}), the API key and the client certificate.`,
    );
  if (code === STATUS.unimplemented)
    return SyncError.refused(
      `Temporal at ${address} refuses: ${text}.`,
      'Check that the address is that of its frontend, and that it is version 1.24 or later.',
    );
  if (code === STATUS.resourceExhausted)
    return new SyncError('transient', `Temporal at ${address} is at a limit: ${text}.`, {
      fix: `Lower the job's \`channels\`, or raise the limits of the namespace ${namespace}.`,
    });
  return new SyncError('transient', `Cannot reach Temporal at ${address}: ${text}.`, {
    fix: 'Check the address, that the server is running, and whether it needs --tls.',
  });
}
