import type { CollectorPlugin } from '../../src/plugin/index.js';
import { BsonView, encodePath, Walker } from '../common/bson/view.js';
import { cursorRank, cursorValue } from '../common/read/cursor-value.js';
import { KeyFields } from '../common/read/keys.js';
import { Collector } from './collector.js';
import { encodeEntries, FingerprintTable } from './fingerprints.js';
import { DocumentHasher } from './hash.js';

export const collector: CollectorPlugin = {
  kind: 'collector',
  open: (request) => new Collector(request),
  fingerprints: (initial) => new FingerprintTable(initial),
  removalsFor(keys, key) {
    const hasher = new DocumentHasher(new KeyFields(key), undefined);
    const entries = keys.flatMap((text) => {
      const { low, high } = hasher.keyText(text);
      return [low, high, 0, 0];
    });
    return encodeEntries(Int32Array.from(entries));
  },
  keysOf: (batch, key) => new KeyFields(key).extract(batch),
  cursorsOf({ bytes, offsets }, field, type) {
    const walker = new Walker(new BsonView(bytes));
    const path = encodePath(...field.split('.'));
    const values: ReturnType<CollectorPlugin['cursorsOf']> = [];
    for (const start of offsets) {
      if (!walker.find(start, path)) values.push(undefined);
      else
        values.push(
          type === 'date' ? (cursorRank(walker, type) as number | undefined) : cursorValue(walker, type),
        );
    }
    return values;
  },
};
