// Translates `common.column`, which holds the time zone and the formats of times.
import type { Draft, Options } from '../draft.js';
import type { Entry } from '../entry.js';

export interface Times {
  zone: string;
  /** The zone as a plugin option. */
  timezone: Draft;
  /** DataX's formats. The default ones also keep fractions of seconds, which DataX drops. */
  formats: Options;
  /** `formats` without the extra ones that are only for reading. */
  writtenFormats: Options;
  /** The options for the text steps. They drop fractions of seconds, since their results must equal DataX's. */
  stepOptions: Options;
}

/** DataX's default, GMT+8. The names under `Etc/` have the opposite sign. */
const DEFAULT_ZONE = 'Etc/GMT-8';

/** Places whose offset is no whole hour, and does not change with the seasons. */
const ODD_OFFSETS: Record<string, string> = {
  '+3:30': 'Asia/Tehran',
  '+4:30': 'Asia/Kabul',
  '+5:30': 'Asia/Kolkata',
  '+5:45': 'Asia/Kathmandu',
  '+6:30': 'Asia/Yangon',
  '+9:30': 'Australia/Darwin',
};

/** Gives the IANA name for a Java time zone, which may be an offset. In a URL, the offset's + has become a space. */
export function zoneName(java: string): string {
  const [, sign, hours, minutes = '00'] = /^(?:GMT|UTC)?([+ -])(\d\d?):?(\d\d)?$/i.exec(java) ?? [];
  if (sign === undefined) return java;
  const isWest = sign === '-';
  if (minutes !== '00') return ODD_OFFSETS[`${isWest ? '-' : '+'}${Number(hours)}:${minutes}`] ?? java;
  return Number(hours) === 0 ? 'UTC' : `Etc/GMT${isWest ? '+' : '-'}${Number(hours)}`;
}

export function translateTimes(column: Entry): Times {
  const [zone, extra, encoding] = [column.at('timeZone'), column.at('extraFormats'), column.at('encoding')];
  const formatsWith = (fraction: string): Options => ({
    timestamp: column.at('datetimeFormat').given ?? `yyyy-MM-dd HH:mm:ss${fraction}`,
    date: column.at('dateFormat').given ?? 'yyyy-MM-dd',
    time: column.at('timeFormat').given ?? `HH:mm:ss${fraction}`,
  });
  const name = zoneName(zone.text() ?? DEFAULT_ZONE);
  const timezone = zone.as(name);
  return {
    zone: name,
    timezone,
    formats: { ...formatsWith('[.S]'), more: extra.isGiven ? extra.list() : ['yyyyMMdd'] },
    writtenFormats: formatsWith('[.S]'),
    stepOptions: { timezone, formats: formatsWith(''), encoding: encoding.given },
  };
}
