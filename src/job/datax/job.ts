// Translates a whole DataX job: each entry of `job.content` becomes readers, steps and writers.
import { pluralize } from '../../plugin/helpers/text.js';
import { type Options, type Traced, unlessEmpty } from './draft.js';
import type { Entry } from './entry.js';
import { fileReader, fileWriter } from './plugins/files.js';
import { mongodbReader, mongodbWriter } from './plugins/mongodb.js';
import { MAX_TABLES, sqlReader, sqlWriter } from './plugins/sql.js';
import { streamReader, streamWriter } from './plugins/streams.js';
import { timesOf } from './plugins/times.js';
import { stepsOf } from './plugins/transformers.js';
import {
  noSuchPlugin,
  type ReaderDialect,
  type Source,
  type Surroundings,
  type Target,
  type WriterDialect,
} from './plugins/translator.js';
import { settingsOf, speedOf } from './setting.js';

const READERS: Record<string, ReaderDialect> = {
  mongodbreader: mongodbReader,
  mysqlreader: sqlReader('mysql'),
  postgresqlreader: sqlReader('postgres'),
  clickhousereader: sqlReader('clickhouse'),
  txtfilereader: fileReader,
  streamreader: streamReader,
};

const WRITERS: Record<string, WriterDialect> = {
  mongodbwriter: mongodbWriter,
  mysqlwriter: sqlWriter('mysql'),
  postgresqlwriter: sqlWriter('postgres'),
  clickhousewriter: sqlWriter('clickhouse'),
  txtfilewriter: fileWriter,
  streamwriter: streamWriter,
};

/** Translates `{ name, parameter }`. */
function translatePlugin<Result>(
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

/** Readers whose rows pass through the same steps into one writer. */
interface Chain {
  readers: Traced[];
  steps: Traced[];
  writer: Traced;
}

/** The options with which the ClickHouse writer takes each column straight from a document's bytes. */
function withoutSelect({ picks }: Source, { writers: [writer], columns }: Target): Options | undefined {
  if (writer?.use !== 'clickhouse' || !picks || !columns || picks.some(({ join }) => join)) return undefined;
  const mapped = columns.names.map((name, index) => [name, { from: picks[index]?.from }] as const);
  return { byPosition: undefined, columns: columns.entry.as(Object.fromEntries(mapped)) };
}

function chainsOf(content: Entry, surroundings: Surroundings): Chain[] {
  const [reader, writer] = [content.at('reader'), content.at('writer')];
  const source = translatePlugin(READERS, reader, surroundings) ?? { readers: [{}] };
  const isShared = surroundings.isShared || source.readers.length > 1;
  const hasManyTables = source.readers.some(({ tables }) => tables);
  const target = translatePlugin(WRITERS, writer, { ...surroundings, isShared, hasManyTables }) ?? {
    writers: [{}],
  };
  const { steps, keepsWidth } = stepsOf(content.at('transformer'), source, surroundings.times);

  const { columns } = target;
  if (keepsWidth && columns && source.width && source.width !== columns.names.length)
    columns.entry.refuse(
      `has ${pluralize(columns.names.length, 'column')}, but the reader gives ${pluralize(source.width, 'value')}; they are matched by position, so make the two lists equally long`,
    );

  const direct = steps.length === 0 ? withoutSelect(source, target) : undefined;
  const fields = direct ? undefined : source.picks?.map((pick) => ({ ...pick }));
  const select = fields
    ? [reader.at('parameter').at('column').as({ use: 'select', fields, keepKey: true })]
    : [];
  const chain = (readers: Options[], to: Options): Chain => ({
    readers: readers.map((each) => reader.as(each)),
    steps: [...select, ...steps],
    writer: writer.as({ ...to, ...direct }),
  });
  const { writers } = target;
  if (writers.length <= 1) return [chain(source.readers, writers[0] ?? {})];

  const { singly = source.readers } = source;
  if (singly.length === writers.length) return writers.map((each, index) => chain([singly[index]!], each));
  writer
    .at('parameter')
    .at('connection')
    .refuse(
      `names ${writers.length} tables for the reader's ${singly.length}; name one table, or one for each of the reader's tables and queries`,
    );
  return [chain(source.readers, writers[0]!)];
}

/** The first nodes keep the names of the short form, and so their state when an entry is added after them. */
function nodesOf(chains: Chain[]): Options {
  const nodes: Options = {};
  const counts = new Map<string, number>();
  const add = (base: string, node: Traced, inputs: string[]): string => {
    const count = counts.set(base, (counts.get(base) ?? 0) + 1).get(base)!;
    const name = count === 1 ? base : `${base}-${count}`;
    nodes[name] = node.with({ inputs: unlessEmpty(inputs) });
    return name;
  };
  for (const { readers, steps, writer } of chains) {
    let inputs = readers.map((reader) => add('reader', reader, []));
    for (const step of steps) inputs = [add('step', step, inputs)];
    add('writer', writer, inputs);
  }
  return nodes;
}

export function nativeJob(root: Entry): Options {
  root.ignore('$schema', 'entry');
  const [job, core] = [root.at('job'), root.at('core')];
  const [setting, content] = [job.at('setting'), job.at('content')];
  job.ignore('preHandler', 'postHandler');

  const speed = speedOf(setting.at('speed'), core);
  const entries = content.required().list();
  const surroundings = {
    times: timesOf(root.at('common').at('column')),
    channels: speed.channels,
    isShared: entries.length > 1,
    room: { tables: MAX_TABLES },
  };
  const chains = entries.flatMap((entry) => chainsOf(entry, surroundings));
  const [only] = chains;
  const graph =
    only && chains.length === 1 && only.readers.length <= 1
      ? { reader: only.readers[0] ?? content.as({}), transform: unlessEmpty(only.steps), writer: only.writer }
      : { nodes: content.as(nodesOf(chains)) };
  return { ...graph, ...speed.options, ...settingsOf(setting, core) };
}
