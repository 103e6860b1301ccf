const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
  ['s', 1],
] as const;

const NUMBER = new Intl.NumberFormat('en');
const TIME = new Intl.DateTimeFormat('en', {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
});

export const ZONE = TIME.resolvedOptions().timeZone;

export function formatNumber(value: number): string {
  return NUMBER.format(value);
}

export function pluralize(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** "12 s", "3 min 20 s", "2 d 5 h". */
export function formatSpan(seconds: number): string {
  const index = UNITS.findIndex(([, size]) => seconds >= size);
  const [larger, smaller] = [UNITS[index], UNITS[index + 1]];
  if (!larger || !smaller) return `${Math.max(0, Math.floor(seconds))} s`;
  const rest = Math.floor((seconds % larger[1]) / smaller[1]);
  return `${Math.floor(seconds / larger[1])} ${larger[0]}${rest > 0 ? ` ${rest} ${smaller[0]}` : ''}`;
}

/** Like `formatSpan`, but exact enough for a run of less than a minute. */
export function formatRunTime(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 60 ? `${seconds.toFixed(1)} s` : formatSpan(seconds);
}

export function secondsSince(time: string, now: number): number {
  return (now - Date.parse(time)) / 1000;
}

/** In the reader's time zone. */
export function formatLocalTime(time: string): string {
  return TIME.format(new Date(time));
}
