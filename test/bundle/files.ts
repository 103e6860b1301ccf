import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { packBundle, type PackRequest } from '../../src/bundle/pack/pack.js';
import { startCli } from '../support/cli.js';

/** Writes texts as they are, and anything else as JSON. One that starts with #! is executable. */
export function write(folder: string, files: Record<string, unknown>) {
  for (const [name, content] of Object.entries(files)) {
    const text = typeof content === 'string' ? content : JSON.stringify(content);
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  }
}

/** A job that needs no server. */
export const LOCAL_JOB = {
  reader: { use: 'generate', count: 2, columns: [{ name: 'n', type: 'int32', sequence: true }] },
  writer: { use: 'file', path: 'out/rows.jsonl', mode: 'overwrite' },
};

export const pack = (job: string, output: string, more: Partial<PackRequest> = {}) =>
  packBundle({ job, output, parameters: {}, log: () => undefined, ...more });

export const cli = (cwd: string, ...args: string[]) => startCli([...args, '--json'], { cwd }).done;

/** An npm package whose one module is `source`. */
export const npmPackage = (at: string, version: string, source: string, dependencies = {}) => ({
  [`${at}/package.json`]: { version, type: 'module', main: 'index.js', dependencies },
  [`${at}/index.js`]: source,
});

/** The source of a transform plugin that sets one field to the value of an expression. */
export const setter = (field: string, value: string) => `
  import { mapRows, z } from 'tidemark/plugin';
  export default {
    kind: 'transform',
    options: z.object({}),
    create: () => ({ open: () => (batch) => mapRows(batch, (row) => ({ ...row, ${field}: ${value} })) }),
  };`;
