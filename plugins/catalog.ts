// The built-in plugins. Each is loaded only when it is asked for.
import type { CollectorPlugin } from '../src/plugin/collector.js';
import type { Batch, HookPlugin, ReaderPlugin, TransformPlugin, WriterPlugin } from '../src/plugin/index.js';
import type { StorePlugin } from '../src/plugin/store.js';

type Load<Plugin> = () => Promise<Plugin>;

export const readers: Record<string, Load<ReaderPlugin>> = {
  file: async () => (await import('./file/reader/index.js')).reader,
  generate: async () => (await import('./generate/index.js')).reader,
  mongodb: async () => (await import('./mongodb/index.js')).reader,
  clickhouse: async () => (await import('./clickhouse/index.js')).loadReader(),
  mysql: async () => (await import('./mysql/index.js')).reader,
  postgres: async () => (await import('./postgres/index.js')).reader,
};

const steps = (): Promise<typeof import('./transforms/index.js')> => import('./transforms/index.js');

export const transforms: Record<string, Load<TransformPlugin>> = {
  filter: async () => (await steps()).filter(),
  route: async () => (await steps()).route(),
  rename: async () => (await steps()).rename(),
  drop: async () => (await steps()).drop(),
  set: async () => (await steps()).set(),
  select: async () => (await steps()).select(),
  mask: async () => (await steps()).mask(),
  hash: async () => (await steps()).hash(),
  script: async () => (await steps()).script(),
  changed: async () => (await steps()).changed(),
  substring: async () => (await steps()).substring(),
  pad: async () => (await steps()).pad(),
  overwrite: async () => (await steps()).overwrite(),
  digest: async () => (await steps()).digest(),
  exclude: async () => (await steps()).exclude(),
};

export const writers: Record<string, Load<WriterPlugin>> = {
  clickhouse: async () => (await import('./clickhouse/index.js')).writer,
  file: async () => (await import('./file/writer/index.js')).writer,
  stdout: async () => (await import('./stdout/index.js')).writer,
  mongodb: async () => (await import('./mongodb/index.js')).loadWriter(),
  mysql: async () => (await import('./mysql/index.js')).writer,
  postgres: async () => (await import('./postgres/index.js')).writer,
};

export const hooks: Record<string, Load<HookPlugin>> = {
  command: async () => (await import('./command/index.js')).hook,
  webhook: async () => (await import('./webhook/index.js')).hook,
};

export const collector: Load<CollectorPlugin> = async () =>
  (await import('./state-collector/index.js')).collector;

export const softDeletes: Load<
  (field: string, equals?: readonly string[]) => (batch: Batch) => Batch
> = async () => (await import('./soft-deletes/index.js')).softDeletes;

export const store: Load<StorePlugin> = async () => (await import('./sqlite-state/index.js')).store;
