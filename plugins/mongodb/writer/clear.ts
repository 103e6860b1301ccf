// `clear` is the writer's preSql: one command, as Extended JSON.
import { BSON, type Document } from 'mongodb';
import type { InspectRequest, ScriptRunner, Scripts } from '../../../src/plugin/index.js';
import { LABEL_CHANGED } from '../../common/write/shared-tables.js';
import type { Connection } from '../client/connection.js';
import { CODE, hasCode } from '../client/errors.js';
import { CONTENT_RULES } from './checks.js';
import { durable, failure } from './commands.js';
import { collectionFor } from './layout.js';
import type { Options } from './options.js';
import { readCollection } from './collection-info.js';

const commandOf = (statement: string): Document =>
  BSON.EJSON.parse(statement, { relaxed: false }) as Document;

export function scriptsOf({ address }: Connection, options: Options, stream: string): Scripts {
  const { clear, database } = options;
  const table = collectionFor(options, stream);
  const command = clear === 'drop' ? { drop: table } : { delete: table, deletes: [{ q: clear, limit: 0 }] };
  const preSql = clear === undefined ? [] : [BSON.EJSON.stringify(command, { relaxed: false })];
  return { scope: `${address}/${database}`, table, preSql, postSql: [] };
}

function erasureOf(collection: string, preSql: string[]): ScriptRunner['destructiveStatement'] {
  const name = JSON.stringify(collection);
  const own = preSql.filter((each) => each === `{"drop":${name}}` || each.startsWith(`{"delete":${name},`));
  const total = own.find(
    (each) => each.startsWith('{"drop"') || each.includes(`${name},"deletes":[{"q":{},`),
  );
  const statement = total ?? own[0];
  return statement === undefined ? undefined : { statement, total: total !== undefined };
}

async function execute(connection: Connection, statement: string): Promise<void> {
  try {
    const reply = await connection.db.command({ ...commandOf(statement), ...durable(connection.timeout) });
    const [error] = (reply.writeErrors ?? []) as Document[];
    if (error) throw failure(connection, error);
  } catch (error) {
    if (!hasCode(error, CODE.namespaceNotFound)) throw error;
  }
}

export function scriptRunner(
  connection: Connection,
  collection: string,
  { preSql = [] }: InspectRequest,
): ScriptRunner {
  const erasure = erasureOf(collection, preSql);
  return {
    destructiveStatement: erasure,
    deferredRules: erasure?.total ? [LABEL_CHANGED, ...CONTENT_RULES.map(({ rule }) => rule)] : [],
    // A missing collection is as clear as can be.
    prepare: () => Promise.resolve(),
    execute: (statement) => connection.classified(() => execute(connection, statement)),
    instance: () =>
      connection.classified(async () => {
        const stored = await readCollection(connection, collection);
        return stored ? (stored.uuid ?? '') : null;
      }),
  };
}
