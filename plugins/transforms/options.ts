// The kinds of option that transforms share.
import { z } from 'zod';
import { option } from '../../src/plugin/index.js';
import { keepingNames, shownName } from '../common/bson/plain-names.js';

const PATH = 'must be a field, or a dotted path such as address.city';
const isPath = (text: string): boolean => text.split('.').every((name) => /^[^\0]+$/.test(name));

export const path = option.name.refine(isPath, PATH);

export const paths = z
  .array(path, 'must be a list of fields')
  .min(1, 'must name a field')
  .transform((list) => [...new Set(list)]);

export const optional = option.flag
  .default(false)
  .describe('Allows a field that no document has. Otherwise it is taken for a mistake, and refused.');

export function addIssue(context: z.RefinementCtx, path: PropertyKey[], message: string): void {
  context.addIssue({ code: 'custom', path, message });
}

/** An option that maps field paths to values. It parses to a list of entries. */
export function byPath<Value>(value: z.ZodType<Value>): z.ZodType<[string, Value][]> {
  const map = z.record(z.string(), value).superRefine((given, context) => {
    const names = Object.keys(given);
    if (names.length === 0) addIssue(context, [], 'must name a field');
    for (const name of names) if (!isPath(shownName(name))) addIssue(context, [name], PATH);
  });
  return keepingNames(map).transform((given) => Object.entries(given));
}

/** Wraps `parse` for zod's `transform`, so that an error that it throws becomes an issue of the option. */
export function parseOption<Given, Parsed>(
  complaint: string,
  parse: (given: Given) => Parsed,
): (given: Given, context: z.RefinementCtx) => Parsed {
  return (given, context) => {
    try {
      return parse(given);
    } catch (error) {
      addIssue(context, [], `${complaint}: ${(error as Error).message}`);
      return z.NEVER;
    }
  };
}
