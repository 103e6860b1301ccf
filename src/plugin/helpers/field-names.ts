// Compares field names and dotted paths, and writes them for messages.
import { distance } from 'fastest-levenshtein';

/** In a shorter name, one letter more or less usually makes another word. */
const MIN_TYPO_LENGTH = 4;

/** Whether the dotted `path` is `outer` itself, or a field inside it. */
export function isWithin(path: string, outer: string): boolean {
  return `${path}.`.startsWith(`${outer}.`);
}

/** A name without its case and separators, which is the same for `customerId`, `customer_id` and `customer.id`. */
export function lettersOf(name: string): string {
  return name.toLowerCase().replace(/[-_. ]/g, '');
}

function hasSwappedPair(a: string, b: string): boolean {
  const at = a.split('').findIndex((letter, index) => letter !== b[index]);
  return a === b.slice(0, at) + b.charAt(at + 1) + b.charAt(at) + b.slice(at + 2);
}

/**
 * Whether the names have the same letters except for one typo: a letter that is missing, added or replaced, or two that
 * are swapped. A digit is never a typo, since `address1` and `address2` are two fields.
 */
export function isSimilar(a: string, b: string): boolean {
  const [first, second] = [lettersOf(a), lettersOf(b)];
  if (first === second) return true;
  if (Math.abs(first.length - second.length) > 1 || first.replace(/\D/g, '') !== second.replace(/\D/g, ''))
    return false;
  // In `size.w` beside `size.h`, only the part that differs counts for the length.
  const differing = a.split('.').find((part) => !b.split('.').includes(part)) ?? a;
  const shortest = Math.min(lettersOf(differing).length, second.length);
  if (shortest < MIN_TYPO_LENGTH) return false;
  if (first.length !== second.length) return distance(first, second) === 1;
  // A replaced letter makes another word more often, as in `date` and `rate`.
  return hasSwappedPair(first, second) || (shortest > MIN_TYPO_LENGTH && distance(first, second) === 1);
}

/** A name as it must be written inside `{ }` in a job. */
export function quoteForJob(name: string): string {
  return /^[A-Za-z_][\w.]*$/.test(name) ? name : JSON.stringify(name);
}

/** The advice that gives a field another name before any writer sees it. */
export function renameAdvice(from: string, to: string): string {
  return `Add the step \`{ use: rename, fields: { ${quoteForJob(from)}: ${quoteForJob(to)} } }\` to \`transform\`.`;
}
