import type { CollectorPlugin } from '../../src/plugin/index.js';
import { KeyFields } from '../common/read/keys.js';
import { Collector } from './collector.js';
import { FingerprintTable } from './fingerprints.js';

export const collector: CollectorPlugin = {
  kind: 'collector',
  open: (request) => new Collector(request),
  fingerprints: (initial) => new FingerprintTable(initial),
  keysOf: (batch, key) => new KeyFields(key).extract(batch),
};
