// The syntax of a job's variables: `${NAME}`, `${NAME:-default}`, and `$${` for a literal `${`.
import type { Json } from '../plugin/helpers/json.js';
import type { Issue } from './issues.js';
import { leavesOf, mapTexts } from './json-tree.js';
import type { Path } from './file/native.js';

export type Variables = Readonly<Record<string, string | undefined>>;

interface Reference {
  name: string;
  fallback: string | undefined;
}

/** Its groups are a variable's name and its default. Without a name it is an escape, or a mistake. */
const REFERENCE = /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^}]*))?\})?/g;

/** The job text that stands for `text` itself. */
export function escaped(text: string): string {
  return text.replaceAll('${', '$$${');
}

/** The variables that `fill` would look up. */
export function referencesIn(value: Json): Reference[] {
  return leavesOf(value)
    .flatMap(({ text }) => [...text.matchAll(REFERENCE)])
    .flatMap(([, name, fallback]) => (name ? { name, fallback } : []));
}

/** As in a shell, an empty variable takes the default too. */
export function valueOf({ name, fallback }: Reference, variables: Variables): string | undefined {
  const given = Object.hasOwn(variables, name) ? variables[name] : undefined;
  return given === '' ? (fallback ?? '') : (given ?? fallback);
}

/** Resolves the escapes, and replaces each variable. One that `replace` gives nothing for stays as it is written. */
export function expand(
  text: string,
  replace: (reference: Reference, start: number) => string | undefined,
  onMalformed?: () => void,
): string {
  return text.replace(
    REFERENCE,
    (whole, name: string | undefined, fallback: string | undefined, start: number) => {
      if (name !== undefined) return replace({ name, fallback }, start) ?? whole;
      if (whole === '${') onMalformed?.();
      return '${';
    },
  );
}

/**
 * Fills the variables in every string of parsed data. What a variable holds is never parsed or filled again, so it
 * cannot add keys. A reference that cannot be filled is added to `issues`.
 */
export function fill(value: Json, variables: Variables, issues: Issue[], at: Path = []): Json {
  return mapTexts(value, (text, path) => {
    const complain = (message: string): void => void issues.push({ path: [...at, ...path], message });
    const lookUp = (reference: Reference): string | undefined => {
      const { name } = reference;
      const found = valueOf(reference, variables);
      if (found === undefined)
        complain(`needs the variable ${name}, which is not set; export it, or pass -p ${name}=…`);
      return found;
    };
    return expand(text, lookUp, () => {
      complain('has a ${ that starts no ${NAME} or ${NAME:-default}; write $${ for a literal one');
    });
  });
}
