// Quoting for SQL. Every name and every text must pass through these functions on its way into a statement.

function quoted(text: string, quote: string): string {
  const body = text
    .replaceAll('\\', '\\\\')
    .replaceAll(quote, `\\${quote}`)
    .replaceAll('\n', '\\n')
    .replaceAll('\0', '\\0');
  return quote + body + quote;
}

export function identifier(name: string): string {
  return quoted(name, '`');
}

export function identifierList(names: readonly string[]): string {
  return names.map(identifier).join(', ');
}

export function literal(value: string | number): string {
  return typeof value === 'number' ? String(value) : quoted(value, "'");
}

/** A string of any bytes, even those that are not UTF-8. */
export function bytesLiteral(bytes: Buffer): string {
  return `'${bytes.toString('hex').replace(/../g, '\\x$&')}'`;
}

export interface TableName {
  database: string;
  name: string;
}

export function qualified({ database, name }: TableName): string {
  return `${identifier(database)}.${identifier(name)}`;
}

export function onCluster(cluster: string | undefined): string {
  return cluster === undefined ? '' : ` ON CLUSTER ${identifier(cluster)}`;
}

/** The name without quotes, for messages. */
export function displayName({ database, name }: TableName): string {
  return `${database}.${name}`;
}
