import type { Entry } from './entry.js';
import { fileReader, fileWriter } from './plugins/files.js';
import { mongodbReader, mongodbWriter } from './plugins/mongodb.js';
import {
  noSuchPlugin,
  type ReaderDialect,
  type Surroundings,
  type WriterDialect,
} from './plugins/translator.js';
import { sqlReader } from './plugins/sql-reader.js';
import { sqlWriter } from './plugins/sql-writer.js';
import { streamReader, streamWriter } from './plugins/streams.js';

export const READERS: Record<string, ReaderDialect> = {
  mongodbreader: mongodbReader,
  mysqlreader: sqlReader('mysql'),
  postgresqlreader: sqlReader('postgres'),
  clickhousereader: sqlReader('clickhouse'),
  txtfilereader: fileReader,
  streamreader: streamReader,
};

export const WRITERS: Record<string, WriterDialect> = {
  mongodbwriter: mongodbWriter,
  mysqlwriter: sqlWriter('mysql'),
  postgresqlwriter: sqlWriter('postgres'),
  clickhousewriter: sqlWriter('clickhouse'),
  txtfilewriter: fileWriter,
  streamwriter: streamWriter,
};

/** Translates `{ name, parameter }`. */
export function translatePlugin<Result>(
  dialects: Record<string, (parameter: Entry, surroundings: Surroundings) => Result>,
  plugin: Entry,
  surroundings: Surroundings,
): Result | undefined {
  if (!plugin.required().isGiven) return undefined;
  const parameter = plugin.at('parameter');
  const name = plugin.at('name').required();
  const text = name.text() ?? '';
  const dialect = name.parsed(noSuchPlugin(text, Object.keys(dialects)), (each) =>
    Object.hasOwn(dialects, each) ? dialects[each] : undefined,
  );
  if (!dialect) return undefined;
  if (parameter.at('dryRun').flag())
    parameter
      .at('dryRun')
      .warn('dry-run', 'does nothing here, as in DataX: rows are written', 'Set `job.setting.dryRun`.');
  return dialect(parameter, surroundings);
}
