import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** A command hook that runs JavaScript. */
export const script = (code: string, more: object = {}) => ({
  use: 'command',
  command: [process.execPath, '-e', code],
  ...more,
});

/** Appends what it is told to a file beside the job. */
export const RECORD = script(`fs.appendFileSync('calls', fs.readFileSync(0))`);
export const FAIL = script(`console.error('no luck'); process.exit(3)`);
export const ALL = { beforeCheck: RECORD, beforeRead: RECORD, afterSuccess: RECORD, afterFailure: RECORD };

/** A file that a hook has written beside the job, or nothing. */
export function written({ folder }: { folder: string }, name: string) {
  const file = join(folder, 'jobs', name);
  return existsSync(file) ? readFileSync(file, 'utf8') : '';
}

export const calls = (s: { folder: string }) =>
  written(s, 'calls')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

export const events = (s: { folder: string }) => calls(s).map(({ event }) => event);
