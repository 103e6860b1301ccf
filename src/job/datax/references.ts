// DataX's variables. They are filled after parsing and by their whole name, so a value never damages the file.
import { isObject, type Json } from '../../plugin/helpers/json.js';
import { fitsDouble, fitsInteger } from '../../plugin/helpers/numerals.js';
import { isSecretName } from '../../plugin/helpers/secret-names.js';
import type { Path } from '../json-tree.js';
import { TYPED_KEYS } from '../source-file.js';
import { escaped, type Reference, replaceReferences, soleReference, type Variables } from '../variables.js';
import type { Meanings } from './lenient-json.js';
import { placeholder, placeholdersIn, replacePlaceholders } from './placeholders.js';
import { NATIVE_SETTINGS } from './setting.js';

/** Where a reference that stayed as text could never be meant. */
const CONNECTION = /^(user_?name|(user)?password|jdbcUrl|address)$/i;
/** Their values go to MongoDB with their types. */
const TYPED = new Set<unknown>(['query', 'json', 'item', 'initial']);

/** One place where a variable is named. */
export interface Use {
  key: Path;
  name: string;
  /** As a native job writes it. */
  reference: string;
  /** Absent if it is unset, and left for the native job to ask for. */
  value: string | undefined;
}

const lastName = (key: Path): string => key.findLast((part) => typeof part === 'string') ?? '';
const isInStep = (key: Path): boolean =>
  key.includes('transformer') && key.slice(0, -1).some((part) => TYPED_KEYS.has(String(part)));
const isMongoQuery = (key: Path): boolean => key.includes('query') || key.includes('json');

/** As in `{ "$date": … }`. */
function isOperator(text: string, { start, text: written }: Reference): boolean {
  const end = start + written.length;
  const before = text.slice(Math.max(0, start - 200), start);
  return /[{,]\s*["']?$/.test(before) && /^["']?\s*:/.test(text.slice(end, end + 200));
}

export class References implements Meanings {
  readonly uses: Use[] = [];
  /** Those that are unset or blank, and stay as text. */
  readonly unset: Pick<Use, 'key' | 'name'>[] = [];
  private readonly byKey = new Map<string, Use[]>();

  constructor(
    private readonly parameters: Variables,
    /** Whether an unset `${NAME}` is left for later, wherever it stands. */
    private readonly defers: boolean,
  ) {}

  /** A bare `$name` is too easily something else to be taken from the environment. */
  private lookUp({ name, isBare }: Reference): string | undefined {
    const sources: Variables[] = isBare ? [this.parameters] : [this.parameters, process.env];
    return sources.find((each) => Object.hasOwn(each, name))?.[name];
  }

  private valueOfWhole(text: string): string | undefined {
    const reference = soleReference(text);
    return reference && !isSecretName(reference.name) ? this.lookUp(reference) : undefined;
  }

  word = (text: string, key: Path): Json => {
    // As a number, the password 007 would silently become 7.
    if (String(Number(text)) === text) return Number(text);
    const value = this.valueOfWhole(text) ?? text;
    // A native step takes numbers as a native job would give them.
    if (isInStep(key) && /^-?\d+\.\d+$|^-?[\d.]+e[+-]?\d+$/i.test(text))
      return fitsDouble(text) ? Number(text) : { $numberDecimal: text };
    const isTyped =
      isInStep(key) || key.slice(0, -1).some((part) => TYPED.has(part)) || key.at(-1) === 'initial';
    if (!isTyped || !/^[-+.\d$]/.test(value)) return text;
    if (/^\$(number|date)/.test(lastName(key)))
      return lastName(key) === '$date' ? { $numberLong: text } : text;
    if (/^[+-]?\d+$/.test(value))
      return fitsInteger(BigInt(value), 64) ? { $numberLong: text } : { $numberDecimal: text };
    return value.includes('$') ? { $numberLong: text } : { $numberDouble: text };
  };

  fragment = (text: string, isQuoted: boolean): string | undefined => {
    const value = this.valueOfWhole(text)?.trim() ?? '';
    // With DataX, `["${columns}"]` and the value `a","b` make a list of two.
    if (isQuoted) return /^[^"]+("\s*,\s*"[^"]+)+$/.test(value) ? `"${value}"` : undefined;
    return /^(["'[{]|(true|false|null)$)/.test(value) ? value : undefined;
  };

  /** The data with a placeholder for each variable. Keys have theirs filled at once. */
  marked(value: Json, key: Path = []): Json {
    if (typeof value === 'string') return this.markedText(value, key);
    if (Array.isArray(value)) return value.map((item, index) => this.marked(item, [...key, index]));
    if (!isObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([name, item]) => [
        name.includes('${') ? this.filled(this.markedText(name, key)) : name,
        this.marked(item ?? null, [...key, name]),
      ]),
    );
  }

  private markedText(text: string, key: Path): string {
    const isNative = key[1] === 'setting' && NATIVE_SETTINGS.includes(String(key[2]));
    const isNeeded = isNative || CONNECTION.test(lastName(key));
    return replaceReferences(text, (reference) => {
      const { name, fallback, isBare } = reference;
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

  usesIn(text: string): Use[] {
    return placeholdersIn(text).flatMap((index) => this.uses[index] ?? []);
  }

  /** Those in the value of one key. */
  usesAt(key: Path): Use[] {
    return this.byKey.get(key.join()) ?? [];
  }

  private add(use: Use): string {
    const others = this.usesAt(use.key);
    others.push(use);
    this.byKey.set(use.key.join(), others);
    return placeholder(this.uses.push(use) - 1);
  }

  /** Placeholders stay for the variables that are unset. */
  filled(text: string): string {
    return replacePlaceholders(text, (index) => this.uses[index]?.value);
  }

  /** As a native job writes it. */
  template(text: string): string {
    return replacePlaceholders(escaped(text), (index) => this.uses[index]?.reference);
  }
}
