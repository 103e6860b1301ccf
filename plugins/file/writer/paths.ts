// From the `path` option to a file's name.
import { type InspectRequest, instantFromMilliseconds, SyncError } from '../../../src/plugin/index.js';
import { formatTime } from '../../common/time/times.js';
import type { Options } from './options.js';

const PLAN_TIME = 'yyyyMMdd-HHmmss-SSS';

/** A name as part of one file's name, on any system. No two give the same. */
function escaped(name: string): string {
  return name.replace(
    /^\.|\.$|[%/\\:*?"<>|{}\p{Cc}]/gu,
    (each) => `%${each.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`,
  );
}

/** The path with all but the time filled in. Refuses one under which rows would be mixed or lost. */
export function patternOf({ path, mode }: Options, request: InspectRequest): string {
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
    escaped(which === 'stream' ? request.stream.name : request.reader),
  );
}

export function nameAt(pattern: string, time: number, { timezone }: Options): string {
  return pattern.replace(/\{time(?::([^{}]+))?\}/g, (_, format: string | undefined) =>
    formatTime(instantFromMilliseconds(time), format ?? PLAN_TIME, timezone),
  );
}
