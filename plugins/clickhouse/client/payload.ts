import { randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';

/** What may go with a query: the rows of an insert, or a table that only this query can read. */
export interface Content {
  body?: Buffer[];
  table?: { name: string; structure: string; format: string; data: Buffer };
}

interface Payload {
  parts?: Buffer[];
  headers?: Record<string, string>;
  settings?: Record<string, string>;
}

export async function payloadOf({ body, table }: Content, compresses: boolean): Promise<Payload> {
  if (table) {
    const { name, structure, format, data } = table;
    const boundary = randomUUID();
    const head = `--${boundary}\r\nContent-Disposition: form-data; name="${name}"; filename="${name}"\r\n\r\n`;
    return {
      parts: [Buffer.from(head), data, Buffer.from(`\r\n--${boundary}--\r\n`)],
      headers: { 'Content-Type': `multipart/form-data; boundary=${boundary}` },
      settings: { [`${name}_structure`]: structure, [`${name}_format`]: format },
    };
  }
  if (!body || !compresses) return { parts: body };
  const compressed = await promisify(gzip)(Buffer.concat(body), { level: 1 });
  return { parts: [compressed], headers: { 'Content-Encoding': 'gzip' } };
}
