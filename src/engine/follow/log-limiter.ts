import type { Observer } from '../runtime/context.js';

const REPEAT_AFTER = 5 * 60_000;
const MOST_REMEMBERED = 1000;

/** What a warning says, apart from its figures and its list. */
export function warningKey(warning: string): string {
  return warning.split('\n', 1)[0]!.replace(/\d[\d,.]*/g, '#');
}

/** For turns that come several times a second: routine goes to the debug log, and so does a warning just given. */
export function rateLimited(observer: Observer): Observer {
  const given = new Map<string, number>();
  const isNew = (gist: string): boolean => {
    const now = performance.now();
    if (now - (given.get(gist) ?? -Infinity) < REPEAT_AFTER) return false;
    if (given.size >= MOST_REMEMBERED) given.clear();
    given.set(gist, now);
    return true;
  };
  return {
    log(level, message, fields) {
      const isHeard = level === 'warn' && isNew(JSON.stringify([fields?.stream, warningKey(message)]));
      observer.log(isHeard ? level : 'debug', message, fields);
    },
    progress: () => undefined,
  };
}
