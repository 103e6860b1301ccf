// Parses JSON as leniently as DataX does. Libraries that repair JSON do not fit, because they also complete a file that
// was cut off.
import { SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import type { Path } from '../json-tree.js';
import { MAX_DEPTH, tooDeep } from '../source-file.js';

const GAP = /\s+|\/\/.*|\/\*[^]*?\*\//y;
/** A value without quotes. The braces of a variable are part of it, and `ValueResolver` decides what it means. */
const WORD = /(?:\$\{[^}\s]*\}|[\w$.+-])+/y;
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const ESCAPE = /\\(u[\da-fA-F]{4}|x[\da-fA-F]{2}|[^])/y;
const LITERALS: Record<string, Json> = { true: true, false: false, null: null };
const ESCAPES: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

/** Common causes of a syntax error, by the text at which it is found. */
const FIXES: [RegExp, string][] = [
  [/^$/, 'The file is cut off, or a quote or bracket is not closed.'],
  [/^\+/, 'JSON cannot join strings with +. Make them one string.'],
  [
    /^[\u2018-\u201d\uff0c\uff1a]/,
    'That is a typographic quote, or a full-width comma or colon. Type a plain one.',
  ],
  [/^\/\*/, 'The comment is not closed.'],
  [/^#/, 'A comment starts with //.'],
];

const DEFAULT_FIX = 'Check the quotes and brackets up to there. A quote inside a string is \\".';

/** Decides the values that depend on variables, or on the key that they stand under. */
export interface ValueResolver {
  /** The value of a number or a variable that stands without quotes. */
  word(text: string, path: Path): Json;
  /** The JSON text that a variable stands for, if it holds more than one plain value. */
  fragment(text: string, isQuoted: boolean): string | undefined;
}

/** A value's line, and those of its parts. */
export interface Lines {
  line: number;
  parts: Map<string, Lines>;
}

export class LenientJson {
  readonly lines: Lines = { line: 1, parts: new Map() };
  /** Keys that were given again. The last one wins. */
  readonly repeated: Path[] = [];
  private at = 0;
  private line = 1;

  constructor(
    private readonly text: string,
    private readonly file: string,
    private readonly resolver: ValueResolver,
  ) {}

  parse(path: Path = []): Json {
    this.skip();
    const value = this.value(path, this.lines);
    if (this.skip() !== undefined) this.fail('there is more after the last bracket');
    return value;
  }

  private fail(problem: string, fix?: string): never {
    const rest = this.text.slice(this.at, this.at + 2);
    fix ??= FIXES.find(([sign]) => sign.test(rest))?.[1] ?? DEFAULT_FIX;
    // The message has no excerpt of the file, which could show a password.
    throw SyncError.refused(`${this.file}:${this.line}: ${problem}.`, fix);
  }

  private take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const [text] = pattern.exec(this.text) ?? [];
    if (text === undefined) return undefined;
    this.at += text.length;
    this.line += text.split('\n').length - 1;
    return text;
  }

  /** Gives the next character that is no space or comment. */
  private skip(): string | undefined {
    while (this.take(GAP));
    return this.text[this.at];
  }

  private string(): string | undefined {
    const quote = this.take(/["']/y);
    if (!quote) return undefined;
    const start = this.line;
    const plain = new RegExp(`[^${quote}\\\\]*`, 'y');
    let text = this.take(plain)!;
    for (let escape; (escape = this.take(ESCAPE)); text += this.take(plain)!) {
      const sign = escape[1]!;
      if (escape.length > 2) text += String.fromCharCode(parseInt(escape.slice(2), 16));
      else if (/[0-7]/.test(sign)) text += String.fromCharCode(Number(sign));
      else if (sign in ESCAPES || `"'\\/`.includes(sign)) text += ESCAPES[sign] ?? sign;
      else this.fail('a backslash starts no escape', 'Write a backslash itself as \\\\.');
    }
    if (!this.take(/["']/y)) this.fail(`the string that starts on line ${start} does not end`, FIXES[0]![1]);
    // With no space between them, 'it''s' is more likely one value than two.
    if (/["'\w$]/.test(this.text[this.at] ?? ''))
      this.fail(`the string that starts on line ${start} ends in the middle of a value`);
    return text;
  }

  private value(path: Path, lines: Lines): Json {
    if (path.length > MAX_DEPTH) throw tooDeep(this.file);
    if (this.take(/\{/y)) return this.object(path, lines);
    if (this.take(/\[/y)) return this.list(path, lines);
    const text = this.string();
    if (text !== undefined) return text;
    const word = this.take(WORD) ?? this.fail('a value is missing');
    if (Object.hasOwn(LITERALS, word)) return LITERALS[word]!;
    if (!NUMBER.test(word) && !word.includes('$'))
      this.fail('a value is not in quotes', word === '+' ? FIXES[1]![1] : undefined);
    return this.resolver.word(word, path);
  }

  /** Parses one value. If it is a variable that holds a piece of JSON, this gives the values in that piece. */
  private values(path: Path, lines: Lines, inList: boolean): Json[] {
    const isQuoted = /["']/.test(this.text[this.at] ?? '');
    const value = this.value(path, lines);
    const fragment =
      typeof value === 'string' && (inList || !isQuoted) && this.resolver.fragment(value, isQuoted);
    if (!fragment) return [value];
    const resolver = { ...this.resolver, fragment: () => undefined };
    const inner = new LenientJson(`[${fragment}]`, `${this.file}:${this.line}: its variable`, resolver);
    const values = inner.parse(path) as Json[];
    if (!inList && values.length !== 1) this.fail('a variable holds several values', 'Put [ ] around it.');
    return values;
  }

  /** Yields at the start of each member of a list or an object. Commas may be missing, doubled or trailing. */
  private *members(end: string): Generator<Lines> {
    for (let next; (next = this.skip()) !== end;) {
      if (next === undefined || '}]'.includes(next)) this.fail(`a ${end} is missing`);
      if (!this.take(/,/y)) yield { line: this.line, parts: new Map() };
    }
    this.at++;
  }

  private list(path: Path, { parts }: Lines): Json[] {
    const items: Json[] = [];
    for (const lines of this.members(']')) {
      for (const item of this.values([...path, items.length], lines, true))
        parts.set(String(items.push(item) - 1), lines);
    }
    return items;
  }

  private object(path: Path, { parts }: Lines): Json {
    const entries = new Map<string, Json>();
    for (const lines of this.members('}')) {
      const key =
        this.string() ?? this.take(/[\p{L}\p{N}_$*][\p{L}\p{N}_$.-]*/uy) ?? this.fail('a key is missing');
      if (this.skip() !== ':') this.fail('a colon is missing');
      this.at++;
      this.skip();
      if (entries.has(key)) this.repeated.push([...path, key]);
      parts.set(key, lines);
      entries.set(key, this.values([...path, key], lines, false)[0]!);
    }
    return Object.fromEntries(entries);
  }
}

/** The line of the deepest part of `path` that is there. */
export function findLine(lines: Lines, path: Path): number {
  const [first, ...rest] = path;
  const part = first === undefined ? undefined : lines.parts.get(String(first));
  return part ? findLine(part, rest) : lines.line;
}
