// The syntax of a job's variables: `${NAME}`, `${NAME:-default}`, and `$${` for a literal `${`.
import type { Json } from '../plugin/helpers/json.js';
import type { Issue } from './issues.js';
import { leavesOf, mapTexts, type Path } from './json-tree.js';

export type Variables = Readonly<Record<string, string | undefined>>;

export interface Reference {
  name: string;
  fallback: string | undefined;
  /** Whether it is written as `$NAME`, without braces. Only DataX files have such references. */
  isBare: boolean;
  /** The reference as it is written, and where it starts. */
  text: string;
  start: number;
}

type Capture = string | undefined;

/** Captures a name and its default, or a bare name. A match without a name is the escape, or a malformed `${`. */
const REFERENCE = /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^}]*))?\})?|(?<!\$)\$([A-Za-z_]\w*)/g;

/** Replaces each reference, bare ones too, and resolves the escapes. If `replace` gives nothing, the reference stays. */
export function replaceReferences(
  text: string,
  replace: (reference: Reference) => string | undefined,
  onMalformed?: () => void,
): string {
  return text.replace(
    REFERENCE,
    (whole, braced: Capture, fallback: Capture, bare: Capture, start: number) => {
      const name = braced ?? bare;
      if (name) return replace({ name, fallback, isBare: !braced, text: whole, start }) ?? whole;
      if (whole === '${') onMalformed?.();
      return '${';
    },
  );
}

/** Like `replaceReferences`, but for a native job, in which `$NAME` is plain text. */
export const expand: typeof replaceReferences = (text, replace, onMalformed) =>
  replaceReferences(text, (reference) => (reference.isBare ? undefined : replace(reference)), onMalformed);

function scan(text: string): Reference[] {
  const found: Reference[] = [];
  replaceReferences(text, (reference) => void found.push(reference));
  return found;
}

/** Gives the reference if the whole text is one, without a default. */
export function soleReference(text: string): Reference | undefined {
  return scan(text).find((reference) => reference.text === text && reference.fallback === undefined);
}

/** Escapes a text, so that a job reads it literally. */
export function escapeVariables(text: string): string {
  return text.replaceAll('${', '$$${');
}

/** Lists the variables that `fill` would look up. */
export function referencesIn(value: Json): Pick<Reference, 'name' | 'fallback'>[] {
  const all = leavesOf(value).flatMap(({ text }) => scan(text));
  return all.filter(({ isBare }) => !isBare).map(({ name, fallback }) => ({ name, fallback }));
}

/** Gives a variable's value or its default. As in a shell, an empty variable takes the default too. */
export function lookUpVariable({ name, fallback }: Reference, variables: Variables): string | undefined {
  const given = Object.hasOwn(variables, name) ? variables[name] : undefined;
  return given === '' ? (fallback ?? '') : (given ?? fallback);
}

/**
 * Fills the variables in every string of parsed data. A variable's value is never parsed or filled again, so it cannot
 * add keys. A reference that cannot be filled is added to `issues`.
 */
export function fill(value: Json, variables: Variables, issues: Issue[], at: Path = []): Json {
  return mapTexts(value, (text, path) => {
    const complain = (message: string): void => void issues.push({ path: [...at, ...path], message });
    const lookUp = (reference: Reference): string | undefined => {
      const found = lookUpVariable(reference, variables);
      const { name } = reference;
      if (found === undefined)
        complain(`needs the variable ${name}, which is not set; export it, or pass -p ${name}=…`);
      return found;
    };
    return expand(text, lookUp, () => {
      complain('has a ${ that starts no ${NAME} or ${NAME:-default}; write $${ for a literal one');
    });
  });
}
