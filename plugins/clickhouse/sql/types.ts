// Parses ClickHouse's type names. It accepts only the types that the encoder can write.

export type ColumnType =
  | { kind: 'integer'; size: number; signed: boolean }
  | { kind: 'decimal'; precision: number; scale: number }
  | { kind: 'float'; size: 4 | 8 }
  | { kind: 'date'; size: 2 | 4 }
  | { kind: 'dateTime'; size: 4 | 8; precision: number; timezone: string | undefined }
  | { kind: 'fixedString'; size: number }
  | { kind: 'enum'; size: 1 | 2; values: [name: string, value: number][] }
  | { kind: 'bool' | 'string' | 'uuid' | 'ipv4' | 'ipv6' | 'json' }
  | { kind: 'nullable' | 'array'; inner: ColumnType }
  | { kind: 'map'; key: ColumnType; value: ColumnType }
  | { kind: 'tuple'; items: { name: string | undefined; type: ColumnType }[] };

class UnsupportedType extends Error {}

const MAX_DEPTH = 32;
const TOKEN = /\s*('(?:[^'\\]|\\.|'')*'|`(?:[^`\\]|\\.)*`|-?\d+|[A-Za-z_][\w.]*|[(),=])\s*/gsuy;
const ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '\r', b: '\b', f: '\f', 0: '\0' };
const PLAIN: Record<string, ColumnType> = {
  Bool: { kind: 'bool' },
  String: { kind: 'string' },
  UUID: { kind: 'uuid' },
  IPv4: { kind: 'ipv4' },
  IPv6: { kind: 'ipv6' },
  Float32: { kind: 'float', size: 4 },
  Float64: { kind: 'float', size: 8 },
  Date: { kind: 'date', size: 2 },
  Date32: { kind: 'date', size: 4 },
};
const DECIMAL_PRECISIONS: Record<string, number> = { 32: 9, 64: 18, 128: 38, 256: 76 };

/** A word with what follows it: `Decimal(9, 2)`, `city String`, or `'paid' = 1`. */
export interface TypeNode {
  word: string;
  args: TypeNode[];
  next?: TypeNode;
}

function tokenize(text: string): string[] {
  const matches = [...text.matchAll(TOKEN)];
  if (matches.map(([all]) => all).join('') !== text) throw new UnsupportedType('it is not a type name');
  return matches.map(([, token]) => token!).reverse();
}

function parseNode(tokens: string[], depth: number): TypeNode {
  const word = tokens.pop();
  if (depth > MAX_DEPTH) throw new UnsupportedType(`it is nested more than ${MAX_DEPTH} levels deep`);
  if (word === undefined || '(),'.includes(word)) throw new UnsupportedType('it is not a type name');
  const args: TypeNode[] = [];
  if (tokens.at(-1) === '(') {
    while (tokens.pop() !== ')') {
      if (tokens.at(-1) !== ')') args.push(parseNode(tokens, depth + 1));
    }
  }
  const ends = tokens.length === 0 || '),'.includes(tokens.at(-1)!);
  return { word, args, next: ends ? undefined : parseNode(tokens, depth + 1) };
}

function plainText(word: string): string {
  if (!/^['`]/.test(word)) return word;
  return word
    .slice(1, -1)
    .replace(/\\(.)|''/gs, (_, char?: string) => (char === undefined ? "'" : (ESCAPES[char] ?? char)));
}

function numberBetween(node: TypeNode | undefined, min: number, max: number, fallback?: number): number {
  const value = node ? Number(node.word) : (fallback ?? NaN);
  if (!(value >= min && value <= max)) throw new UnsupportedType(`it needs a number from ${min} to ${max}`);
  return value;
}

function toType(node: TypeNode | undefined): ColumnType {
  if (!node || node.next) throw new UnsupportedType('it is not a type name');
  const { word, args } = node;
  const [first, second] = args;
  const [, unsigned, bits] = /^(U?)Int(8|16|32|64|128|256)$/.exec(word) ?? [];
  if (bits) return { kind: 'integer', size: Number(bits) / 8, signed: !unsigned };
  if (Object.hasOwn(PLAIN, word)) return PLAIN[word]!;
  const digits = DECIMAL_PRECISIONS[/^Decimal(\d+)$/.exec(word)?.[1] ?? ''];
  if (digits) return { kind: 'decimal', precision: digits, scale: numberBetween(first, 0, digits) };

  switch (word) {
    case 'Decimal': {
      const precision = numberBetween(first, 1, 76, 10);
      return { kind: 'decimal', precision, scale: numberBetween(second, 0, precision, 0) };
    }
    case 'DateTime':
      return { kind: 'dateTime', size: 4, precision: 0, timezone: first && plainText(first.word) };
    case 'DateTime64': {
      const precision = numberBetween(first, 0, 9, 3);
      return { kind: 'dateTime', size: 8, precision, timezone: second && plainText(second.word) };
    }
    case 'FixedString':
      return { kind: 'fixedString', size: numberBetween(first, 1, 2 ** 24) };
    case 'Enum':
    case 'Enum8':
    case 'Enum16':
      return toEnum(node);
    case 'JSON':
      return toJson(args);
    case 'LowCardinality':
      return toType(first);
    case 'SimpleAggregateFunction':
      return toType(second);
    case 'Nullable':
      return { kind: 'nullable', inner: toType(first) };
    case 'Array':
      return { kind: 'array', inner: toType(first) };
    case 'Map':
      return { kind: 'map', key: toType(first), value: toType(second) };
    case 'Tuple':
      return toTuple(args);
    case 'Nested':
      return { kind: 'array', inner: toTuple(args) };
    default:
      throw new UnsupportedType(`${word} is not a type that Tidemark can write`);
  }
}

/** Only settings are allowed as arguments. The server silently converts the values of a typed path, and drops those of a SKIP path. */
function toJson(args: TypeNode[]): ColumnType {
  const path = args.find(({ next }) => next?.word !== '=');
  if (!path) return { kind: 'json' };
  throw new UnsupportedType(
    path.word.toUpperCase() === 'SKIP'
      ? 'SKIP in a JSON type drops values unnoticed'
      : `the typed path ${plainText(path.word)} in a JSON type changes values unnoticed`,
  );
}

function toTuple(args: TypeNode[]): ColumnType {
  const items = args.map((arg) => ({ name: arg.next && plainText(arg.word), type: toType(arg.next ?? arg) }));
  return { kind: 'tuple', items };
}

function toEnum({ word, args }: TypeNode): ColumnType {
  if (args.length === 0) throw new UnsupportedType('it needs its names');
  let last = 0;
  const values = args.map((arg): [string, number] => [
    plainText(arg.word),
    (last = numberBetween(arg.next?.next, -32768, 32767, last + 1)),
  ]);
  const isWide = word === 'Enum16' || values.some(([, value]) => value < -128 || value > 127);
  return { kind: 'enum', size: isWide ? 2 : 1, values: values.sort((a, b) => a[1] - b[1]) };
}

/** The type as it is spelled. Unlike a `ColumnType`, it still has LowCardinality and SimpleAggregateFunction. */
export function parseTypeNode(text: string): TypeNode {
  const tokens = tokenize(text);
  const node = parseNode(tokens, 0);
  if (tokens.length > 0) throw new UnsupportedType('it is not a type name');
  return node;
}

export function formatTypeNode({ word, args, next }: TypeNode): string {
  const list = args.length > 0 ? `(${args.map(formatTypeNode).join(', ')})` : '';
  return `${word}${list}${next ? ` ${formatTypeNode(next)}` : ''}`;
}

/** Throws unless the text is exactly one type. Text that parses is therefore safe to put into a statement. */
export function parseType(text: string): ColumnType {
  return toType(parseTypeNode(text));
}

/** Why the type cannot be written, or undefined if it can. */
export function typeProblem(text: string): string | undefined {
  try {
    parseType(text);
    return undefined;
  } catch (error) {
    if (error instanceof UnsupportedType) return error.message;
    throw error;
  }
}

/** Like `parseType`, but returns undefined for a type that cannot be written. */
export function tryParseType(text: string): ColumnType | undefined {
  return typeProblem(text) ? undefined : parseType(text);
}

export function withoutNullable(type: ColumnType): ColumnType {
  return type.kind === 'nullable' ? withoutNullable(type.inner) : type;
}

export const isNumber = ({ kind }: ColumnType): boolean => ['integer', 'decimal', 'float'].includes(kind);
export const isTime = ({ kind }: ColumnType): boolean => kind === 'date' || kind === 'dateTime';
export const isText = ({ kind }: ColumnType): boolean => kind === 'string' || kind === 'fixedString';
export const isComposite = ({ kind }: ColumnType): boolean => ['array', 'map', 'tuple'].includes(kind);

/** Whether the type is JSON, or contains JSON at any depth. */
export function holdsJson(type: string): boolean {
  return /\bJSON\b/.test(type);
}

export function decimalSize(precision: number): number {
  return precision <= 9 ? 4 : precision <= 18 ? 8 : precision <= 38 ? 16 : 32;
}

/** The type without LowCardinality and Nullable around it. */
export function baseType(type: string): string {
  return type.replace(/^LowCardinality\((.*)\)$/s, '$1').replace(/^Nullable\((.*)\)$/s, '$1');
}
