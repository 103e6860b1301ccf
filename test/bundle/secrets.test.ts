import { generateKeyPairSync } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { testFolder } from '../support/folder.js';
import { pack, write } from './files.js';

const SECRET = 'hunter2hunter2';
const KEY = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
const reader = { use: 'mongodb', url: '${SOURCE_URL}', database: 'shop', collection: 'orders' };
const writer = { use: 'clickhouse', url: '${TARGET_URL}' };
const hook = (afterSuccess: object) => ({ hooks: { afterSuccess } });
const datax = (userPassword: string) => ({
  job: {
    content: [
      {
        reader: {
          name: 'mongodbreader',
          parameter: {
            address: ['127.0.0.1:27017'],
            userName: 'u',
            userPassword,
            dbName: 'd',
            collectionName: '${TABLE}',
            column: [{ name: 'a', type: 'string' }],
          },
        },
        writer: { name: 'streamwriter', parameter: {} },
      },
    ],
  },
});

function packing(job: object, files = {}, parameters = {}) {
  const folder = testFolder();
  const step = 'export default (row) => row';
  write(folder, { 'job.json': 'job' in job ? job : { reader, writer, ...job }, 'step.mjs': step, ...files });
  const bundle = join(folder, 'job.tgz');
  return { bundle, done: pack(join(folder, 'job.json'), bundle, { parameters }) };
}

test.each([
  ['reader.password', { reader: { ...reader, password: SECRET } }],
  ['reader.password', { reader: { ...reader, password: 12345 } }],
  ['reader.password', { reader: { ...reader, password: `\${P:-${SECRET}}` } }],
  ['reader.password', { reader: { ...reader, password: `${SECRET} \${P}` } }],
  [
    'hooks.afterSuccess.env.MYSQL_PWD',
    hook({ use: 'command', command: ['true'], env: { MYSQL_PWD: SECRET } }),
  ],
  ['reader.url', { reader: { ...reader, url: `mongodb://\${WHO}:${SECRET}@127.0.0.1/` } }],
  ['reader.url', { reader: { ...reader, url: `\${U:-mongodb://u:${SECRET}@127.0.0.1/}` } }],
  ['writer.url', { writer: { ...writer, url: `http://127.0.0.1/?password=${SECRET}` } }],
  ['writer.postSql', { writer: { ...writer, postSql: `CREATE USER u IDENTIFIED BY '${SECRET}'` } }],
  ['writer.postSql', { writer: { ...writer, postSql: `SELECT '\${MY_TOKEN:-${SECRET}}'` } }],
  ['streams.orders.writer.password', { streams: { orders: { writer: { password: SECRET } } } }],
  ['transform.0.secret', { transform: [{ use: 'hash', fields: ['email'], secret: SECRET }] }],
  [
    'transform.0.options.apiKey',
    { transform: [{ use: 'script', file: 'step.mjs', options: { apiKey: SECRET } }] },
  ],
  ['transform.0.options.pem', { transform: [{ use: 'script', file: 'step.mjs', options: { pem: KEY } }] }],
  ['hooks.afterSuccess.url', hook({ use: 'webhook', url: `https://127.0.0.1/services/${SECRET}` })],
  ['hooks.afterSuccess.url', hook({ use: 'webhook', url: `https://\${CHAT}/services/${SECRET}` })],
  [
    'hooks.afterSuccess.headers.X-Sign',
    hook({ use: 'webhook', url: '${CHAT}', headers: { 'X-Sign': SECRET } }),
  ],
  [
    'hooks.afterSuccess.env.SIGNING_KEY',
    hook({ use: 'command', command: ['true'], env: { SIGNING_KEY: SECRET } }),
  ],
  ['hooks.afterSuccess.command.2', hook({ use: 'command', command: ['true', '--password', SECRET] })],
  ['hooks.afterSuccess.command.1', hook({ use: 'command', command: ['true', `--token=${SECRET}`] })],
  ['job.content.0.reader.parameter.userPassword', datax(SECRET)],
])('a literal secret at %s is refused by its key alone', async (key, job) => {
  const { bundle, done } = packing(job);
  const { kind, message } = await done.catch((error) => error);
  expect(kind).toBe('refused');
  expect(message).toContain(`\`${key}\` holds a secret`);
  expect(message).not.toMatch(/hunter2|12345|BEGIN/);
  expect(existsSync(bundle)).toBe(false);
});

test.each([
  [
    'a native job',
    {
      extends: 'base.yaml',
      reader: { ...reader, password: '${P}', filter: { token: 'unused' } },
      writer: { ...writer, url: 'https://u:${P}@127.0.0.1/', password: '${Q:-}', tls: { key: 'client.pem' } },
      transform: [{ use: 'rename', fields: { password: 'digest' } }],
      channels: '${CHANNELS}',
      ...hook({
        use: 'webhook',
        url: 'https://127.0.0.1/${T}',
        headers: { Authorization: 'Bearer ${P}', 'Content-Type': 'application/json' },
      }),
    },
    'writer.tls.key',
  ],
  ['a DataX job', datax('${P}'), 'The value of P is not packed'],
])('%s keeps its variables, set or not', async (_, job, note) => {
  const files = { 'base.yaml': `reader: { password: ${SECRET} } # ${SECRET}`, 'client.pem': KEY };
  const { bundle, done } = packing(job, files, { P: SECRET });
  const { manifest, notes } = await done;
  expect(notes.join()).toContain(note);
  expect(manifest.variables).toContainEqual({ name: 'P', required: true });
  expect(manifest.variables.length).toBeGreaterThan(1);
  expect(gunzipSync(readFileSync(bundle)).toString()).not.toMatch(/hunter2|PRIVATE KEY/);
});

test.each([
  ['holds a private key', { transform: [{ use: 'script', file: 'signs.mjs' }] }],
  ['`reader.colection` is not a known key', { reader: { ...reader, colection: 'orders' } }],
  ['needs its variables to name its files', { transform: [{ use: 'script', file: '${STEP}' }] }],
  ['needs its variable to be bundled', { transform: [{ use: '${STEP}' }] }],
])('a job is refused that %s', async (message, job) => {
  const files = { 'signs.mjs': `export default () => new URL('key.pem', import.meta.url)`, 'key.pem': KEY };
  await expect(packing(job, files).done).rejects.toThrow(message);
});
