// The built-in plugins. Each is loaded only when it is asked for.
import type {
  Batch,
  CollectorPlugin,
  HookPlugin,
  ReaderPlugin,
  StorePlugin,
  TransformPlugin,
  WriterPlugin,
} from '../src/plugin/index.js';

type Load<Plugin> = () => Promise<Plugin>;

export const readers: Record<string, Load<ReaderPlugin>> = {
  file: async () => (await import('./file/reader/index.js')).reader,
  generate: async () => (await import('./generate/index.js')).reader,
  mongodb: async () => (await import('./mongodb/reader/index.js')).reader,
  clickhouse: async () => (await import('./clickhouse/reader/index.js')).reader,
  mysql: async () => (await import('./sql/mysql/reader.js')).reader,
  postgres: async () => (await import('./sql/postgres/reader.js')).reader,
};

export const transforms: Record<string, Load<TransformPlugin>> = {
  filter: async () => (await import('./transforms/filter.js')).filter,
  route: async () => (await import('./transforms/filter.js')).route,
  rename: async () => (await import('./transforms/rename.js')).rename,
  drop: async () => (await import('./transforms/drop.js')).drop,
  set: async () => (await import('./transforms/set.js')).set,
  select: async () => (await import('./transforms/select.js')).select,
  mask: async () => (await import('./transforms/mask.js')).mask,
  hash: async () => (await import('./transforms/hash.js')).hash,
  script: async () => (await import('./transforms/script/index.js')).script,
  changed: async () => (await import('./transforms/changed.js')).changed,
  substring: async () => (await import('./transforms/text/edits.js')).substring,
  pad: async () => (await import('./transforms/text/edits.js')).pad,
  splice: async () => (await import('./transforms/text/edits.js')).splice,
  hashText: async () => (await import('./transforms/text/edits.js')).hashText,
  filterOut: async () => (await import('./transforms/text/filter-out.js')).filterOut,
};

export const writers: Record<string, Load<WriterPlugin>> = {
  clickhouse: async () => (await import('./clickhouse/writer/index.js')).writer,
  file: async () => (await import('./file/writer/index.js')).writer,
  stdout: async () => (await import('./stdout/index.js')).writer,
  mongodb: async () => (await import('./mongodb/writer/index.js')).writer,
  mysql: async () => (await import('./sql/mysql/writer.js')).writer,
  postgres: async () => (await import('./sql/postgres/writer.js')).writer,
};

export const hooks: Record<string, Load<HookPlugin>> = {
  command: async () => (await import('./command/index.js')).hook,
  webhook: async () => (await import('./webhook/index.js')).hook,
};

export const loadCollector: Load<CollectorPlugin> = async () =>
  (await import('./state-collector/index.js')).collector;

export const loadSoftDeletes: Load<
  (field: string, equals?: readonly string[]) => (batch: Batch) => Batch
> = async () => (await import('./soft-deletes/index.js')).softDeletes;

export const loadSpellingFinder: Load<(path: string) => (batch: Batch) => string[]> = async () =>
  (await import('./spelling-finder/index.js')).spellingFinder;

export const loadStore: Load<StorePlugin> = async () => (await import('./sqlite-state/index.js')).store;
