// Small DataX jobs, and their translation.
import { translateDatax } from '../../../src/job/datax/index.js';
import type { Variables } from '../../../src/job/variables.js';

type Parameter = Record<string, unknown>;

const plugin =
  (name: string, defaults: Parameter) =>
  (parameter: Parameter = {}) => ({
    name,
    parameter: { ...defaults, ...parameter },
  });

const login = { username: 'etl', password: 'hunter2' };
const mongodb = {
  address: ['db:27017'],
  dbName: 'shop',
  collectionName: 'orders',
  column: [{ name: '_id' }, { name: 'a.b' }],
};

export const mongoReader = plugin('mongodbreader', mongodb);
export const mongoWriter = plugin('mongodbwriter', mongodb);
export const streamReader = plugin('streamreader', {
  sliceRecordCount: 2,
  column: [
    { value: 'a', type: 'bytes' },
    { value: 1, type: 'long' },
  ],
});
export const streamWriter = plugin('streamwriter', {});
export const fileReader = plugin('txtfilereader', { path: ['in'] });
export const fileWriter = plugin('txtfilewriter', { path: 'out', fileName: 'rows', writeMode: 'truncate' });

export const sqlReader = (kind: string, parameter: Parameter = {}, connection: Parameter = {}) =>
  plugin(`${kind}reader`, {
    ...login,
    column: ['id', 'name'],
    connection: [{ jdbcUrl: [`jdbc:${kind}://db/shop`], table: ['orders'], ...connection }],
  })(parameter);

export const sqlWriter = (kind: string, parameter: Parameter = {}, connection: Parameter = {}) =>
  plugin(`${kind}writer`, {
    ...login,
    column: ['id', 'name'],
    connection: [{ jdbcUrl: `jdbc:${kind}://db/copy`, table: ['orders'], ...connection }],
  })(parameter);

export interface Parts {
  reader?: unknown;
  writer?: unknown;
  transformer?: unknown;
  content?: unknown;
  setting?: unknown;
  core?: unknown;
  common?: unknown;
}

export function dataxText({
  reader = streamReader(),
  writer = streamWriter(),
  transformer,
  content,
  setting,
  ...root
}: Parts) {
  return JSON.stringify(
    { job: { setting, content: content ?? [{ reader, writer, transformer }] }, ...root },
    null,
    1,
  );
}

export function translated(job: Parts | string, parameters: Variables = {}) {
  return translateDatax(typeof job === 'string' ? job : dataxText(job), 'job.json', parameters)!;
}
