// The option `clear` removes documents before a copy. The engine runs it as this writer's `preSql`, but it is no SQL:
// the one statement is a MongoDB command, written as Extended JSON because the engine takes statements as text.
import { BSON, type Document } from 'mongodb';
import type { ScriptRunner, Scripts } from '../../../src/plugin/index.js';
import type { Effect } from '../../common/sql-text/effects.js';
import { summarizePreSql } from '../../common/write/scripts.js';
import { fillStreamName } from '../../common/write/shared-tables.js';
import type { MongoConnection } from '../client/connection.js';
import { CODE } from '../client/errors.js';
import { CONTENT_RULES } from './checks.js';
import { readCollection } from './collection-info.js';
import { runDurably } from './commands.js';
import type { Options } from './options.js';

type ClearCommand = { drop: string } | { delete: string; deletes: [{ q: Document; limit: 0 }] };

const formatCommand = (command: ClearCommand): string => BSON.EJSON.stringify(command, { relaxed: false });
const parseCommand = (text: string): ClearCommand =>
  BSON.EJSON.parse(text, { relaxed: false }) as ClearCommand;

export function clearScripts(address: string, options: Options, stream: string): Scripts {
  const { clear, database, collection } = options;
  const table = fillStreamName(collection, stream);
  const commands: ClearCommand[] = [];
  if (clear === 'drop') commands.push({ drop: table });
  else if (clear) commands.push({ delete: table, deletes: [{ q: clear, limit: 0 }] });
  return { scope: `${address}/${database}`, table, preSql: commands.map(formatCommand), postSql: [] };
}

function effectsOn(collection: string, command: ClearCommand): Effect[] {
  if ('drop' in command) return command.drop === collection ? ['empties'] : [];
  if (command.delete !== collection) return [];
  return Object.keys(command.deletes[0].q).length === 0 ? ['empties'] : ['deletes'];
}

/** `commands` also has those of the streams that are grouped with this one, which may clear other collections. */
export function createClearRunner(
  connection: MongoConnection,
  collection: string,
  commands: string[],
): ScriptRunner {
  const afterEmptying = CONTENT_RULES.map(({ rule }) => rule);
  return {
    ...summarizePreSql(commands, (text) => effectsOn(collection, parseCommand(text)), { afterEmptying }),
    // A missing collection is clear already, so there is nothing to create first.
    prepare: () => Promise.resolve(),
    execute: (text) => runDurably(connection, parseCommand(text), CODE.namespaceNotFound),
    async instance() {
      const existing = await connection.classified(() => readCollection(connection, collection));
      return existing ? (existing.uuid ?? '') : null;
    },
  };
}
