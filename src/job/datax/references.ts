// The variables of a DataX file. They are filled after parsing, and matched by their whole name, so a value cannot
// break the file's syntax.
import { isObject, type Json } from '../../plugin/helpers/json.js';
import { fitsDouble, fitsInteger } from '../../plugin/helpers/numerals.js';
import { isSecretName } from '../../plugin/helpers/secret-names.js';
import type { Path } from '../json-tree.js';
import { TYPED_KEYS } from '../source-file.js';
import {
  escapeVariables,
  type Reference,
  replaceReferences,
  soleReference,
  type Variables,
} from '../variables.js';
import type { ValueResolver } from './lenient-json.js';
import { placeholder, placeholdersIn, replacePlaceholders } from './placeholders.js';
import { NATIVE_SETTINGS } from './setting.js';

/** The keys of a connection. An unset variable in one of them is an error, and never plain text. */
const CONNECTION = /^(user_?name|(user)?password|jdbcUrl|address)$/i;
/** The keys whose values go to MongoDB with their types. */
const TYPED = new Set<unknown>(['query', 'json', 'item', 'initial']);

/** One place where a variable is named. */
export interface VariableUse {
  key: Path;
  name: string;
  /** The reference in the syntax of a native job. */
  reference: string;
  /** Absent if the variable is not set. The native job then asks for it. */
  value: string | undefined;
}

const lastName = (key: Path): string => key.findLast((part) => typeof part === 'string') ?? '';
const isTypedStepOption = (key: Path): boolean =>
  key.includes('transformer') && key.slice(0, -1).some((part) => TYPED_KEYS.has(String(part)));
const isMongoQuery = (key: Path): boolean => key.includes('query') || key.includes('json');

/** Whether a bare reference is really a MongoDB operator, as in `{ "$date": … }`. */
function isOperator(text: string, { start, text: written }: Reference): boolean {
  const end = start + written.length;
  const before = text.slice(Math.max(0, start - 200), start);
  return /[{,]\s*["']?$/.test(before) && /^["']?\s*:/.test(text.slice(end, end + 200));
}

export class References implements ValueResolver {
  readonly uses: VariableUse[] = [];
  /** The variables that are unset or blank, and stay as plain text. */
  readonly unset: Pick<VariableUse, 'key' | 'name'>[] = [];
  private readonly byKey = new Map<string, VariableUse[]>();

  constructor(
    private readonly parameters: Variables,
    /** Whether every unset `${NAME}` stays a variable, and not only those of connections and native settings. */
    private readonly defers: boolean,
  ) {}

  /** A bare `$name` is often not meant as a variable, so only `-p` can set it, and not the environment. */
  private lookUp({ name, isBare }: Reference): string | undefined {
    const sources: Variables[] = isBare ? [this.parameters] : [this.parameters, process.env];
    return sources.find((each) => Object.hasOwn(each, name))?.[name];
  }

  private soleValue(text: string): string | undefined {
    const reference = soleReference(text);
    return reference && !isSecretName(reference.name) ? this.lookUp(reference) : undefined;
  }

  word = (text: string, key: Path): Json => {
    // As a number, the password 007 would silently become 7.
    if (String(Number(text)) === text) return Number(text);
    const value = this.soleValue(text) ?? text;
    // A native step takes numbers as a native job would give them.
    if (isTypedStepOption(key) && /^-?\d+\.\d+$|^-?[\d.]+e[+-]?\d+$/i.test(text))
      return fitsDouble(text) ? Number(text) : { $numberDecimal: text };
    const isTyped =
      isTypedStepOption(key) || key.slice(0, -1).some((part) => TYPED.has(part)) || key.at(-1) === 'initial';
    if (!isTyped || !/^[-+.\d$]/.test(value)) return text;
    if (/^\$(number|date)/.test(lastName(key)))
      return lastName(key) === '$date' ? { $numberLong: text } : text;
    if (/^[+-]?\d+$/.test(value))
      return fitsInteger(BigInt(value), 64) ? { $numberLong: text } : { $numberDecimal: text };
    return value.includes('$') ? { $numberLong: text } : { $numberDouble: text };
  };

  fragment = (text: string, isQuoted: boolean): string | undefined => {
    const value = this.soleValue(text)?.trim() ?? '';
    // With DataX, `["${columns}"]` and the value `a","b` make a list of two.
    if (isQuoted) return /^[^"]+("\s*,\s*"[^"]+)+$/.test(value) ? `"${value}"` : undefined;
    return /^(["'[{]|(true|false|null)$)/.test(value) ? value : undefined;
  };

  /** Copies the data, with a placeholder for each variable. Variables in keys are filled at once. */
  marked(value: Json, key: Path = []): Json {
    if (typeof value === 'string') return this.markedText(value, key);
    if (Array.isArray(value)) return value.map((item, index) => this.marked(item, [...key, index]));
    if (!isObject(value)) return value;
    const entries = Object.entries(value).map(([name, item]): [string, Json] => [
      name.includes('${') ? this.filled(this.markedText(name, key)) : name,
      this.marked(item ?? null, [...key, name]),
    ]);
    return Object.fromEntries(entries);
  }

  private markedText(text: string, key: Path): string {
    const isNative = key[1] === 'setting' && NATIVE_SETTINGS.includes(String(key[2]));
    const isNeeded = isNative || CONNECTION.test(lastName(key));
    return replaceReferences(text, (reference) => {
      const { name, fallback, file, isBare } = reference;
      // The translation never reads a secret file. It could write the text into the job, and the job may be from a URL.
      if (file !== undefined) return this.add({ key, name, reference: reference.text, value: undefined });
      if (isBare && (lastName(key) === 'condition' || (isMongoQuery(key) && isOperator(text, reference))))
        return undefined;
      const given = this.lookUp(reference);
      const value = given?.trim() ? given : (fallback ?? (isNeeded && !isBare ? given : undefined));
      if (value !== undefined || (!isBare && (isNeeded || this.defers)))
        return this.add({ key, name, reference: isBare ? `\${${name}}` : reference.text, value });
      // These get no warning. It could show a piece of a password, and in `$expr` a `$name` is a field.
      const isText =
        isBare && (isNeeded || key.includes('$expr') || text.includes('$expr') || key.includes('code'));
      if (!isText) this.unset.push({ key, name });
      return undefined;
    });
  }

  usesIn(text: string): VariableUse[] {
    return placeholdersIn(text).flatMap((index) => this.uses[index] ?? []);
  }

  /** Gives the variables in the value of one key. */
  usesAt(key: Path): VariableUse[] {
    return this.byKey.get(key.join()) ?? [];
  }

  private add(use: VariableUse): string {
    const others = this.usesAt(use.key);
    others.push(use);
    this.byKey.set(use.key.join(), others);
    return placeholder(this.uses.push(use) - 1);
  }

  /** Replaces each placeholder with its variable's value. The placeholders of unset variables stay. */
  filled(text: string): string {
    return replacePlaceholders(text, (index) => this.uses[index]?.value);
  }

  /** Turns a text with placeholders into the text of a native job, with its variables. */
  template(text: string): string {
    return replacePlaceholders(escapeVariables(text), (index) => this.uses[index]?.reference);
  }
}
