// The syntax of a job's variables: `${NAME}`, `${NAME:-default}`, `${file:PATH}`, and `$${` for a literal `${`.
import type { Json } from '../plugin/helpers/json.js';
import type { Issue } from './issues.js';
import { leavesOf, mapTexts, type Path } from './json-tree.js';
import { pathProblem, readSecretFile } from './secrets/secret-file.js';

/** The text of a secret file is a variable too, once it has been read. Its name is `file:PATH`. */
export type Variables = Readonly<Record<string, string | undefined>>;

export interface Reference {
  name: string;
  fallback: string | undefined;
  /** The path, if it is written as `${file:PATH}`. */
  file: string | undefined;
  /** Whether it is written as `$NAME`, without braces. Only DataX files have such references. */
  isBare: boolean;
  /** The reference as it is written, and where it starts. */
  text: string;
  start: number;
}

type Capture = string | undefined;

/**
 * Captures a name and its default, a path, or a bare name. A match with none of them is the escape, or a malformed `${`.
 * The name is tried first, so `${file:-x}` is the variable `file` with a default.
 */
const REFERENCE = /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^}]*))?\}|file:([^}]*)\})?|(?<!\$)\$([A-Za-z_]\w*)/g;

/** Replaces each reference, bare ones too, and resolves the escapes. If `replace` gives nothing, the reference stays. */
export function replaceReferences(
  text: string,
  replace: (reference: Reference) => string | undefined,
  onMalformed?: () => void,
): string {
  return text.replace(
    REFERENCE,
    (whole, braced: Capture, fallback: Capture, file: Capture, bare: Capture, start: number) => {
      const name = file === undefined ? (braced ?? bare) : `file:${file}`;
      if (name)
        return replace({ name, fallback, file, isBare: bare !== undefined, text: whole, start }) ?? whole;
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

/** Lists the variables that `fill` would look up, secret files included. */
export function referencesIn(value: Json): Pick<Reference, 'name' | 'fallback' | 'file'>[] {
  const all = leavesOf(value).flatMap(({ text }) => scan(text));
  return all.filter(({ isBare }) => !isBare).map(({ name, fallback, file }) => ({ name, fallback, file }));
}

/** Lists the paths of the secret files that `fill` would need. */
export function secretFilesIn(value: Json): string[] {
  return [...new Set(referencesIn(value).flatMap(({ file }) => file ?? []))];
}

/**
 * Reads the secret files that `value` names, and gives them with the other variables. All who use the result see the
 * same text, even if a file is replaced meanwhile. So a redactor knows every secret that a plugin was given. A file that
 * cannot be read stays unset, and `fill` reports it.
 */
export function withSecretFiles(value: Json, variables: Variables): Variables {
  const files = secretFilesIn(value).map((path) => [`file:${path}`, readSecretFile(path).value] as const);
  return { ...variables, ...Object.fromEntries(files) };
}

/** Gives a variable's value or its default. As in a shell, an empty variable takes the default too. It reads no file. */
export function lookUpVariable({ name, fallback }: Reference, variables: Variables): string | undefined {
  const given = Object.hasOwn(variables, name) ? variables[name] : undefined;
  return given === '' ? (fallback ?? '') : (given ?? fallback);
}

/**
 * Fills the variables in every string of parsed data. A variable's value is never parsed or filled again, so it cannot
 * add keys. A secret file that is not among `variables` is read now. A reference that cannot be filled is added to `issues`.
 */
export function fill(value: Json, variables: Variables, issues: Issue[], at: Path = []): Json {
  return mapTexts(value, (text, path) => {
    const complain = (message: string): void => void issues.push({ path: [...at, ...path], message });
    const lookUp = (reference: Reference): string | undefined => {
      const found = lookUpVariable(reference, variables);
      const { name, fallback, file } = reference;
      if (file !== undefined) {
        const { value, problem } =
          found === undefined ? readSecretFile(file) : { value: found, problem: pathProblem(file) };
        if (problem) complain(problem);
        return value;
      }
      if (fallback?.includes('${file:'))
        complain(`has a \${file:…} in the default of ${name}, where it is not read; use only one of the two`);
      if (found === undefined)
        complain(`needs the variable ${name}, which is not set; export it, or pass -p ${name}=…`);
      return found;
    };
    return expand(text, lookUp, () => {
      complain(
        'has a ${ that starts no ${NAME}, ${NAME:-default} or ${file:PATH}; write $${ for a literal one',
      );
    });
  });
}
