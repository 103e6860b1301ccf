import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import type { Reply } from './reply.js';

const FOLDER = new URL('page/', import.meta.url);

const TYPES: Partial<Record<string, string>> = {
  '.html': 'text/html; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.svg': 'image/svg+xml',
};

/** One of the page's files. Only a name from the folder's own listing is ever opened. */
export async function asset(path: string): Promise<Reply | undefined> {
  const name = path === '/' ? 'index.html' : path.slice(1);
  const type = TYPES[extname(name)];
  if (type === undefined || !(await readdir(FOLDER)).includes(name)) return undefined;
  return { status: 200, type, body: await readFile(new URL(name, FOLDER), 'utf8') };
}
