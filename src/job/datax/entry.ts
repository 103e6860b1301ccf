import { isObject, type Json } from '../../plugin/helpers/json.js';
import { closestMatch } from '../../plugin/helpers/text.js';
import type { Path } from '../json-tree.js';
import { type Draft, Traced } from './draft.js';
import { hasPlaceholder, NEEDS_VALUE } from './placeholders.js';

/** Something wrong at a DataX key. It is an error that refuses the job, unless it has `warning`. */
export interface Remark {
  key: Path;
  message: string;
  warning?: { rule: string; fix: string };
}

/**
 * One value of a DataX file, which may be absent. Its methods never throw. They record a remark, so that one pass finds
 * all errors. An entry also records which of its keys were read, and the others are reported as unknown. In a draft, an
 * entry stands for its unchanged value.
 */
export class Entry extends Traced {
  private readonly asked = new Map<string, Entry>();
  private items?: Entry[];

  constructor(
    readonly value: Json | undefined,
    key: Path,
    private readonly remarks: Remark[],
  ) {
    super(value, key, true);
  }

  /** DataX's templates leave keys blank, so blank counts as absent. */
  get isGiven(): boolean {
    return this.value != null && (typeof this.value !== 'string' || this.value.trim() !== '');
  }

  /** This entry, or undefined if it is absent or blank. */
  get given(): this | undefined {
    return this.isGiven ? this : undefined;
  }

  /** Like `given`, but blank text counts, as it does for a delimiter. */
  get present(): this | undefined {
    return this.value == null ? undefined : this;
  }

  /** Marks `draft` as made from this value, so that the native schema's errors about it name this key. */
  as(draft: Draft): Traced {
    return new Traced(draft, this.key, false);
  }

  /** Records an error. The message must not quote the value, which may be a secret. */
  refuse(message: string): void {
    this.remarks.push({ key: this.key, message });
  }

  warn(rule: string, message: string, fix: string): void {
    this.remarks.push({ key: this.key, message, warning: { rule: `datax-${rule}`, fix } });
  }

  /** Gives the entry under a key, or under the first of its aliases that is given. */
  at(name: string, ...aliases: string[]): Entry {
    const { value } = this;
    if (this.isGiven && !isObject(value) && this.asked.size === 0)
      this.refuse('must be a set of keys and values');
    const entries = [name, ...aliases].map((each) => {
      const part = isObject(value) && Object.hasOwn(value, each) ? value[each] : undefined;
      if (!this.asked.has(each)) this.asked.set(each, new Entry(part, [...this.key, each], this.remarks));
      return this.asked.get(each)!;
    });
    return entries.find(({ isGiven }) => isGiven) ?? entries[0]!;
  }

  /** Accepts keys that DataX knows, and that have no effect on the rows here. */
  ignore(...names: string[]): void {
    for (const name of names) this.at(name);
  }

  required(): this {
    const isEmpty = Array.isArray(this.value) && this.list().length === 0;
    if (!this.isGiven || isEmpty) this.refuse('is missing');
    return this;
  }

  /** Gives the items of a list. A single value counts as a list of one. */
  all(): Entry[] {
    const { value, key, remarks } = this;
    if (!Array.isArray(value)) return this.isGiven ? [this] : [];
    this.items ??= value.map((item, index) => new Entry(item, [...key, index], remarks));
    return this.items;
  }

  /** Gives the items that are not blank. */
  list(): Entry[] {
    return this.all().filter(({ isGiven }) => isGiven);
  }

  /** Gives the text without trimming it. It may be blank, as a delimiter may. */
  exactText(): string | undefined {
    if (this.value == null) return undefined;
    if (typeof this.value !== 'object') return String(this.value);
    this.refuse('must be text');
    return undefined;
  }

  text(): string | undefined {
    return this.isGiven ? this.exactText()?.trim() : undefined;
  }

  /** Gives the text of each item that is not blank, with its entry. */
  texts(): { entry: Entry; text: string }[] {
    return this.list().map((entry) => ({ entry, text: entry.text() ?? '' }));
  }

  number(): number | undefined {
    return this.parsed('must be a number', (text) =>
      Number.isFinite(Number(text)) ? Number(text) : undefined,
    );
  }

  flag(): boolean | undefined {
    return this.choice({ true: true, false: false });
  }

  /** Looks the text up among the keys of `choices`, ignoring case. */
  choice<Meaning>(choices: Record<string, Meaning>): Meaning | undefined {
    const names = Object.keys(choices);
    return this.parsed(`must be one of ${names.join(', ')}`, (text) => {
      const name = names.find((each) => each.toLowerCase() === text.toLowerCase());
      return name === undefined ? undefined : choices[name];
    });
  }

  /** Parses the text, and records the error `problem` if `parse` gives undefined. */
  parsed<Result>(problem: string, parse: (text: string) => Result | undefined): Result | undefined {
    const text = this.text();
    if (text === undefined) return undefined;
    const result = parse(text);
    if (result === undefined) this.refuse(hasPlaceholder(text) ? NEEDS_VALUE : problem);
    return result;
  }

  /** Warns of each key that was never read. Call it on the root, after the translation. */
  reportUnknownKeys(): void {
    const known = [...this.asked.keys()];
    for (const part of [...this.asked.values(), ...(this.items ?? [])]) part.reportUnknownKeys();
    if (known.length === 0 || !isObject(this.value)) return;
    for (const name of Object.keys(this.value).filter((each) => !this.asked.has(each))) {
      if (name.startsWith('*')) {
        this.at(name).refuse(
          `is encrypted for DataX's own key file; write "${name.slice(1)}": "\${NAME}", and give NAME in the environment or with -p`,
        );
        continue;
      }
      const guess = closestMatch(name, known);
      const fix = guess ? `Did you mean \`${guess}\`?` : `The keys here are ${known.join(', ')}.`;
      // A missing quote can turn a password, or a piece of a URL, into a key.
      if (/[:=@]/.test(name)) this.warn('unknown-key', 'has a key that is not known, and is ignored', fix);
      else this.at(name).warn('unknown-key', 'is not a known key, and is ignored', fix);
    }
  }
}
