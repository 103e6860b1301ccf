import type { CursorValue } from '../../plugin/cursor.js';

/** Shows the form of a value without its content, which a step may hide: "31 Jan" becomes "99 xxx". */
export function outlineOf(value: CursorValue): string {
  return JSON.stringify(value)
    .replace(/[\p{L}\p{M}]/gu, 'x')
    .replace(/\p{N}/gu, '9');
}
