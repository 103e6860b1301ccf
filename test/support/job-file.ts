import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { stringify } from 'yaml';

type Section = Record<string, unknown>;

export interface PartialJob extends Section {
  reader?: Section;
  writer?: Section;
  /** `null` makes a job that copies everything on every run. */
  incremental?: Section | null;
}

/**
 * Writes a job that copies the collection `orders` by its `updateDate`, between two databases of one name.
 * The keys of `reader`, `incremental` and `writer` are laid over that, and `undefined` removes one.
 */
export function writeJob(
  file: string,
  database: string,
  { reader, incremental, writer, ...rest }: PartialJob,
) {
  const collection = reader?.collections ? undefined : 'orders';
  const job = {
    reader: { use: 'mongodb', url: '${MONGODB_URL}', database, collection, ...reader },
    incremental: incremental === null ? undefined : { cursor: 'updateDate', ...incremental },
    writer: { use: 'clickhouse', url: '${CLICKHOUSE_URL}', database, ...writer },
    ...rest,
  };
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, stringify(job));
  return file;
}
