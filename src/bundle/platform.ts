import { readFileSync } from 'node:fs';
import { SyncError } from '../plugin/errors.js';
import type { Manifest } from './manifest.js';

export type Platform = NonNullable<Manifest['platform']>;

/** Native code that was built for one of Linux's C libraries does not load with the other. */
function usesMusl(): boolean {
  try {
    return readFileSync('/proc/self/maps', 'latin1').includes('/ld-musl-');
  } catch {
    return false;
  }
}

export function thisPlatform(): Platform {
  const { platform, arch, versions } = process;
  const system = `${platform}-${arch}${usesMusl() ? '-musl' : ''}`;
  return { system, abi: versions.modules, node: versions.node };
}

export function platformText({ system, abi, node }: Platform): string {
  return `Node ${node.split('.', 1)[0]!} (ABI ${abi}) on ${system}`;
}

export function requirePlatform(wanted: Platform, bundle: string): void {
  const here = thisPlatform();
  if (here.system === wanted.system && here.abi === wanted.abi) return;
  throw SyncError.refused(
    `${bundle} holds native code for ${platformText(wanted)}, and this is ${platformText(here)}.`,
    'Make the bundle on a machine like this one, or without --standalone.',
  );
}
