// Names and text reach a statement only through these.

function escaped(text: string, quote: string): string {
  const body = text
    .replaceAll('\\', '\\\\')
    .replaceAll(quote, `\\${quote}`)
    .replaceAll('\n', '\\n')
    .replaceAll('\0', '\\0');
  return quote + body + quote;
}

export function identifier(name: string): string {
  return escaped(name, '`');
}

export function literal(value: string | number): string {
  return typeof value === 'number' ? String(value) : escaped(value, "'");
}

export interface TableName {
  database: string;
  name: string;
}

export function qualified({ database, name }: TableName): string {
  return `${identifier(database)}.${identifier(name)}`;
}

/** For messages. */
export function displayName({ database, name }: TableName): string {
  return `${database}.${name}`;
}
