// Finds out whether SQL depends on the time at which it runs. It goes by the words of all dialects, and asks no server.
import type { Lexer } from './lexer.js';

/** PostgreSQL reads these strings as times. */
const TIME_WORD = /^'(now|today|yesterday|tomorrow)'$/i;

/** These are matched against an outline, which has a space around each token, and `<time>` for a `TIME_WORD`. */
const FORMS = [
  '(current|utc)_(date|time|timestamp)',
  'localtime(stamp)?',
  String.raw`(now(64|InBlock(64)?)?|today|yesterday|cur(date|time)|sysdate|UTCTimestamp|timeofday) \(`,
  String.raw`(clock|statement|transaction)_timestamp \(`,
  String.raw`unix_timestamp \( \)`,
  // With one argument, it counts up to today.
  String.raw`age \( [^,()]+ \)`,
  '([<>]( =)?|between|date|timestamp(tz)?) <time>',
  '<time> (: :|as)',
];

const CURRENT_TIME = new RegExp(` (${FORMS.join('|')}) `, 'i');

export function usesCurrentTime(lexer: Lexer, sql: string): boolean {
  const words = lexer
    .significantTokens(sql)
    .map(({ kind, source }) => (kind === 'code' ? source : TIME_WORD.test(source) ? '<time>' : '?'));
  return CURRENT_TIME.test(` ${words.join(' ')} `);
}
