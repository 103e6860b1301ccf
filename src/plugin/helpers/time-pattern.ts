// Java's time patterns, such as dd/MM/yyyy HH:mm, translated for luxon. The caller supplies luxon, because every
// plugin and worker thread loads this module, and some of them never need that library.
import { type ParsedTime, trimFraction } from './time.js';

/** Quoted text, the optional fraction `[.S]`, or a run of one letter. */
const TOKEN = /'[^']*'|\[\.S\]|([a-zA-Z])\1*/g;

/** The tokens that luxon spells differently from Java. */
const LUXON_TOKENS: Record<string, string> = {
  Z: 'ZZZ',
  ZZ: 'ZZZ',
  X: 'Z',
  XX: 'ZZZ',
  XXX: 'ZZ',
  E: 'EEE',
  EE: 'EEE',
  u: 'y',
  uu: 'yy',
  uuuu: 'yyyy',
};

/** Stands for what luxon cannot read or write: a fraction of more than three digits, or Z for UTC. */
const PLACEHOLDER = '\uE000';

const isFraction = (token: string): boolean => token === '[.S]' || token.startsWith('S');

/** False for a pattern with other letters, which luxon would print as they are or with another meaning than Java. */
export function isTimePattern(pattern: string): boolean {
  return !/['a-z]/i.test(pattern.replace(/'[^']*'|[yuMdEHhamsSXZ]/g, ''));
}

/** `time` is a luxon `DateTime`, and `fraction` has the digits after the point of its seconds. */
export function formatTimePattern(
  pattern: string,
  time: { offset: number; toFormat(format: string): string },
  fraction: string,
): string {
  const format = pattern.replace(TOKEN, (token) => {
    if (token === '[.S]') return fraction && `.${fraction}`;
    if (token.startsWith('S')) return fraction.padEnd(token.length, '0').slice(0, token.length);
    if (token.startsWith('X') && time.offset === 0) return PLACEHOLDER;
    return token === 'X' ? time.toFormat('ZZZ').replace(/00$/, '') : (LUXON_TOKENS[token] ?? token);
  });
  return time.toFormat(format).replace(PLACEHOLDER, 'Z');
}

/** Returns undefined for text that does not match as a whole. */
export type TimeParser<Time> = (text: string) => Time | undefined;

/** `compileLuxon` builds a parser for a format in luxon's spelling. That parser returns seconds since 1970. */
export function compileTimePattern(
  pattern: string,
  compileLuxon: (format: string) => TimeParser<number>,
): TimeParser<ParsedTime> {
  const tokens = pattern.match(TOKEN) ?? [];
  const hasToken = (letters: RegExp): boolean => tokens.some((token) => letters.test(token));
  const isWall = !hasToken(/^[XZ]/);
  const acceptsZ = hasToken(/^X/);
  const zeroOffset = pattern.includes('XXX') ? '+00:00' : '+0000';
  // Luxon would put a time of day without a date on today's date.
  const [day, dayFormat] = hasToken(/^[yuMd]/) ? ['', ''] : ['1970-01-01 ', 'yyyy-MM-dd '];

  const compile = (fractionAs: string): TimeParser<number> => {
    const format = pattern
      .replace(/\.(?=S)(?!S\])/, '')
      .replace(TOKEN, (token) => (isFraction(token) ? fractionAs : (LUXON_TOKENS[token] ?? token)));
    return compileLuxon(dayFormat + format);
  };
  const [withPlaceholder, withoutFraction] = [compile(PLACEHOLDER), compile('')];

  // After a point, a fraction has any length or is left out. Elsewhere it has one digit for each letter.
  const fraction = tokens.find(isFraction);
  const hasPoint = pattern.includes('.S');
  const digits = fraction && new RegExp(hasPoint ? '\\.(\\d+)' : `(\\d{${fraction.length}})(?!\\d)`, 'g');

  return (given) => {
    const text = acceptsZ ? given.replace(/(?<![a-z])Z(?![a-z])/i, zeroOffset) : given;
    // Try each run of digits that could be the fraction, the last one first.
    for (const { 0: whole, 1: found, index } of digits ? [...text.matchAll(digits)].reverse() : []) {
      const seconds = withPlaceholder(
        day + text.slice(0, index) + PLACEHOLDER + text.slice(index + whole.length),
      );
      if (seconds !== undefined) return { seconds, fraction: trimFraction(found!), isWall };
    }
    const seconds = !fraction || hasPoint ? withoutFraction(day + text) : undefined;
    return seconds === undefined ? undefined : { seconds, fraction: '', isWall };
  };
}
