import type { StorePlugin } from '../../src/plugin/index.js';
import { openDatabase } from './database.js';
import { SqliteStore } from './store.js';

export const store: StorePlugin = {
  kind: 'store',
  open: async (path, { create }) => new SqliteStore(await openDatabase(path, create), path),
};
