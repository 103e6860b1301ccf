// Reaching a Temporal server, for coordinators and workers alike. Nothing here loads its packages.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { hostname } from 'node:os';
import { ownPackage } from '../job/plugins/package-json.js';
import { SyncError } from '../plugin/errors.js';

export interface TemporalOptions {
  /** HOST:PORT. */
  address: string;
  /** Default: `default`. */
  namespace?: string;
  /** Default: `tidemark`. */
  taskQueue?: string;
  /** Its presence turns TLS on, as an API key does. All but `serverName` are PEM files. */
  tls?: { ca?: string; cert?: string; key?: string; serverName?: string };
  apiKey?: string;
  /** Milliseconds of silence after which a worker or the server is taken for dead. Default: 20 s. */
  timeout?: number;
}

export type TemporalServer = TemporalOptions &
  Required<Pick<TemporalOptions, 'namespace' | 'taskQueue' | 'timeout'>>;

interface ConnectionOptions {
  address: string;
  apiKey?: string;
  tls?: {
    serverNameOverride?: string;
    serverRootCACertificate?: Buffer;
    clientCertPair?: { crt: Buffer; key: Buffer };
  };
}

const require = createRequire(import.meta.url);
const own = ownPackage();

export const VERSION = own.version;
/** The fix for whatever a worker cannot do. */
export const LOCALLY = 'Run this job without --temporal.';

export function serverOf(options: TemporalOptions): TemporalServer {
  const { namespace = 'default', taskQueue = 'tidemark', timeout = 20_000 } = options;
  return { ...options, namespace, taskQueue, timeout };
}

/** Refuses with the command that installs them, unless all these of Temporal's packages are there. */
export function requirePackages(...names: string[]): void {
  const packages = names.map((name) => `@temporalio/${name}`);
  try {
    for (const name of packages) require.resolve(name);
  } catch {
    const specs = packages.map((name) => `${name}@${String(own.peerDependencies[name]).replace('^', '')}`);
    throw SyncError.refused(
      "--temporal needs Temporal's packages, which a plain install leaves out.",
      `Install them beside Tidemark, with -g if it is global: npm install ${specs.join(' ')}`,
    );
  }
}

function pem(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw SyncError.refused(`A TLS file for Temporal cannot be read: ${(error as Error).message}.`);
  }
}

export function connectionOptions({ address, apiKey, tls }: TemporalServer): ConnectionOptions {
  if (!tls) return { address, apiKey };
  const { ca, cert, key = cert, serverName } = tls;
  if (cert === undefined && key !== undefined) throw SyncError.refused('--tls-key needs --tls-cert.');
  return {
    address,
    apiKey,
    tls: {
      serverNameOverride: serverName,
      serverRootCACertificate: ca === undefined ? undefined : pem(ca),
      clientCertPair: cert === undefined ? undefined : { crt: pem(cert), key: pem(key!) },
    },
  };
}

export function workerName(): string {
  return `${process.pid}@${hostname()}`;
}

/** How a worker shows on its task queue, from which a coordinator learns the size of the pool. */
export function identityOf(channels: number): string {
  return `${workerName()} (channels: ${channels})`;
}

export function channelsIn(identity: string): number {
  return Number(/\(channels: (\d+)\)$/.exec(identity)?.[1] ?? 0);
}
