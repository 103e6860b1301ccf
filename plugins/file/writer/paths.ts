// Turns the `path` option into a file's name, and makes sure that no two streams write to one file.
import { type InspectRequest, instantFromMilliseconds, SyncError } from '../../../src/plugin/index.js';
import { formatTime } from '../../common/time/times.js';
import type { Options } from './options.js';

const PLAN_TIME = 'yyyyMMdd-HHmmss-SSS';

/** Percent-encodes a name for use in a file's name, on any system. Different names give different results. */
function escapeName(name: string): string {
  return name.replace(
    /^\.|\.$|[%/\\:*?"<>|{}\p{Cc}]/gu,
    (each) => `%${each.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`,
  );
}

/** Fills every placeholder of `path` except the time. Refuses a path with which rows would be mixed or lost. */
export function buildPattern({ path, mode }: Options, request: InspectRequest): string {
  const need = (isNeeded: boolean, placeholder: string, why: string, otherwise = ''): void => {
    if (isNeeded && !path.includes(placeholder))
      throw SyncError.refused(why, `Add ${placeholder} to \`path\`${otherwise}.`);
  };
  need(request.manyStreams, '{stream}', `Several streams would share ${path}.`);
  need(request.manyReaders, '{reader}', `Several readers would share ${path}.`);
  need(
    request.isIncremental && mode !== 'append',
    '{time}',
    `Each run sends only what has changed, so with \`mode: ${mode}\` it needs a file of its own.`,
    ', or use `mode: append`',
  );
  return path.replace(/\{(stream|reader)\}/g, (_, which) =>
    escapeName(which === 'stream' ? request.stream.name : request.reader),
  );
}

export function fileNameAt(pattern: string, time: number, { timezone }: Options): string {
  return pattern.replace(/\{time(?::([^{}]+))?\}/g, (_, format: string | undefined) =>
    formatTime(instantFromMilliseconds(time), format ?? PLAN_TIME, timezone),
  );
}

const owners = new Map<string, { writer: object; label: string }>();

/**
 * Refuses a path that another stream or writer of this process has claimed. Placeholders, or two nodes, can lead to one
 * path.
 */
export function claimPath(path: string, writer: object, label: string): void {
  const key = process.platform === 'linux' ? path : path.toLowerCase();
  const owner = owners.get(key) ?? { writer, label };
  if (owner.writer !== writer || owner.label !== label)
    throw SyncError.refused(
      `${owner.label === label ? `Two writers of ${label}` : `${owner.label} and ${label}`} would share ${path}.`,
      'Give each a `path` of its own.',
    );
  owners.set(key, owner);
}

export function releasePaths(writer: object): void {
  for (const [key, owner] of owners) if (owner.writer === writer) owners.delete(key);
}
