// The built-in plugins. Each is loaded only when it is asked for.
import type { CollectorPlugin } from '../src/plugin/collector.js';
import type { Batch, HookPlugin, ReaderPlugin, TransformPlugin, WriterPlugin } from '../src/plugin/index.js';
import type { StorePlugin } from '../src/plugin/store.js';

type Load<Plugin> = () => Promise<Plugin>;

export const readers: Record<string, Load<ReaderPlugin>> = {
  mongodb: async () => (await import('./mongodb/index.js')).reader,
};

export const transforms: Record<string, Load<TransformPlugin>> = {};

export const writers: Record<string, Load<WriterPlugin>> = {
  clickhouse: async () => (await import('./clickhouse/index.js')).writer,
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
