// Translates a whole DataX job: each entry of `job.content` becomes readers, steps and writers.
import { pluralize } from '../../plugin/helpers/text.js';
import { type Options, type Traced, unlessEmpty } from './draft.js';
import type { Entry } from './entry.js';
import { fileReader, fileWriter } from './plugins/files.js';
import { mongodbReader, mongodbWriter } from './plugins/mongodb.js';
import { MAX_TABLES, sqlReader, sqlWriter } from './plugins/sql.js';
import { streamReader, streamWriter } from './plugins/streams.js';
import { translateTimes } from './plugins/times.js';
import { translateSteps } from './plugins/transformers.js';
import {
  type JobFacts,
  noSuchPlugin,
  type ReaderTranslator,
  type SelectedField,
  type TranslatedWriter,
  type WriterTranslator,
} from './plugins/translator.js';
import { translateSettings, translateSpeed } from './setting.js';

const READERS: Record<string, ReaderTranslator> = {
  mongodbreader: mongodbReader,
  mysqlreader: sqlReader('mysql'),
  postgresqlreader: sqlReader('postgres'),
  clickhousereader: sqlReader('clickhouse'),
  txtfilereader: fileReader,
  streamreader: streamReader,
};

const WRITERS: Record<string, WriterTranslator> = {
  mongodbwriter: mongodbWriter,
  mysqlwriter: sqlWriter('mysql'),
  postgresqlwriter: sqlWriter('postgres'),
  clickhousewriter: sqlWriter('clickhouse'),
  txtfilewriter: fileWriter,
  streamwriter: streamWriter,
};

/** Translates `{ name, parameter }`. */
function translatePlugin<Result>(
  translators: Record<string, (parameter: Entry, facts: JobFacts) => Result>,
  plugin: Entry,
  facts: JobFacts,
): Result | undefined {
  if (!plugin.required().isGiven) return undefined;
  const parameter = plugin.at('parameter');
  const name = plugin.at('name').required();
  const text = name.text() ?? '';
  const translate = name.parsed(noSuchPlugin(text, Object.keys(translators)), (each) =>
    Object.hasOwn(translators, each) ? translators[each] : undefined,
  );
  if (!translate) return undefined;
  const dryRun = parameter.at('dryRun');
  if (dryRun.flag())
    dryRun.warn('dry-run', 'does nothing here, as in DataX: rows are written', 'Set `job.setting.dryRun`.');
  return translate(parameter, facts);
}

/** Readers whose rows pass through the same steps into one writer. */
interface Chain {
  readers: Traced[];
  steps: Traced[];
  writer: Traced;
}

/** Gives the writer options that map each column to its field, if no field needs more than that. */
function directColumns(
  selectedFields?: SelectedField[],
  columns?: TranslatedWriter['columns'],
): Options | undefined {
  if (!selectedFields || !columns || selectedFields.some(({ join }) => join)) return undefined;
  const mapped = columns.names.map((name, index) => [name, { from: selectedFields[index]?.from }] as const);
  return { byPosition: undefined, columns: columns.entry.as(Object.fromEntries(mapped)) };
}

function translateContent(content: Entry, facts: JobFacts): Chain[] {
  const [reader, writer] = [content.at('reader'), content.at('writer')];
  const source = translatePlugin(READERS, reader, facts) ?? { readers: [{}] };
  const isShared = facts.isShared || source.readers.length > 1;
  const hasManyTables = source.readers.some(({ tables }) => tables);
  const target = translatePlugin(WRITERS, writer, { ...facts, isShared, hasManyTables });
  const { writers = [], columns } = target ?? {};
  const { steps, keepsWidth } = translateSteps(content.at('transformer'), source.width, facts.times);

  if (keepsWidth && columns && source.width && source.width !== columns.names.length)
    columns.entry.refuse(
      `has ${pluralize(columns.names.length, 'column')}, but the reader gives ${pluralize(source.width, 'value')}; they are matched by position, so make the two lists equally long`,
    );

  const { selectedFields } = source;
  // The ClickHouse writer can read each column straight from the document. That saves a `select` step.
  const direct =
    steps.length === 0 && writers[0]?.use === 'clickhouse'
      ? directColumns(selectedFields, columns)
      : undefined;
  if (selectedFields && !direct) {
    const fields = selectedFields.map((field) => ({ ...field }));
    steps.unshift(reader.at('parameter').at('column').as({ use: 'select', fields, keepKey: true }));
  }
  const chain = (readers: Options[], to: Options): Chain => ({
    readers: readers.map((each) => reader.as(each)),
    steps,
    writer: writer.as({ ...to, ...direct }),
  });

  if (writers.length <= 1) return [chain(source.readers, writers[0] ?? {})];

  const { separateReaders = source.readers } = source;
  if (separateReaders.length === writers.length)
    return writers.map((each, index) => chain([separateReaders[index]!], each));
  const connection = writer.at('parameter').at('connection');
  connection.refuse(
    `names ${writers.length} tables for the reader's ${separateReaders.length}; name one table, or one for each of the reader's tables and queries`,
  );
  return [chain(source.readers, writers[0]!)];
}

/**
 * Names the nodes. The first reader and writer keep the names of the short form, so their state survives when an entry
 * is added to `job.content`.
 */
function buildNodes(chains: Chain[]): Options {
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

export function translateJob(root: Entry): Options {
  root.ignore('$schema', 'entry');
  const [job, core] = [root.at('job'), root.at('core')];
  const [setting, content] = [job.at('setting'), job.at('content')];
  job.ignore('preHandler', 'postHandler');

  const speed = translateSpeed(setting.at('speed'), core);
  const entries = content.required().list();
  const times = translateTimes(root.at('common').at('column'));
  const facts = {
    times,
    channels: speed.channels,
    isShared: entries.length > 1,
    remaining: { tables: MAX_TABLES },
  };
  const chains = entries.flatMap((entry) => translateContent(entry, facts));
  const [only] = chains;
  const graph =
    only && chains.length === 1 && only.readers.length <= 1
      ? { reader: only.readers[0] ?? content.as({}), transform: unlessEmpty(only.steps), writer: only.writer }
      : { nodes: content.as(buildNodes(chains)) };
  return { ...graph, ...speed.options, ...translateSettings(setting, core) };
}
