// Inspects the collection of one stream before a run, and prepares it.
import type { Document } from 'mongodb';
import {
  applyRules,
  type Destination,
  type Endpoint,
  type InspectRequest,
  type Json,
  shortHash,
} from '../../../src/plugin/index.js';
import { checkLastLabel, fillStreamName, SOURCE } from '../../common/write/shared-tables.js';
import { withTopLevelFields } from '../../common/write/checks.js';
import type { MongoConnection } from '../client/connection.js';
import { CODE } from '../client/errors.js';
import { type CollectionFacts, lacksIndex, RULES } from './checks.js';
import { createClearRunner } from './clear.js';
import { runDurably } from './commands.js';
import { buildLayout, type Layout } from './layout.js';
import type { Options } from './options.js';
import { BYTE_ORDER, type CollectionInfo, fetchFirstDocument, readCollection } from './collection-info.js';

/** The commands that create what is missing. Only an empty collection gets an index, since that costs nothing. */
function planCommands(facts: CollectionFacts): Document[] {
  const { collection, match } = facts.layout;
  const key = Object.fromEntries(match.map((name) => [name, 1]));
  const index = { key, name: 'tidemark_key', unique: true };
  return [
    ...(facts.existing ? [] : [{ create: collection }]),
    ...(lacksIndex(facts) && !facts.example ? [{ createIndexes: collection, indexes: [index] }] : []),
  ];
}

function deleteHazard({ layout, request: { stream }, existing }: CollectionFacts): string | null {
  const { match, fields, id } = layout;
  if (match.length === 0) return 'its documents are inserted, and not found by a key';
  if (existing?.isCapped) return 'it is capped';
  const known = fields?.filter(({ isKey }) => isKey).map(({ name }) => name) ?? stream.key;
  if (id || (match.length >= stream.key.length && match.every((name) => known.includes(name)))) return null;
  return `its documents are found by ${match.join(', ')}, and a delete gives only the stream's key`;
}

/** The filter for the documents with a label. It is a range of `_id`, so that it can use that index. */
function labelFilter(label: string): Document {
  return { _id: { $gte: { [SOURCE]: label }, $lt: { [SOURCE]: `${label}\0` } } };
}

function hashMapping({ fields, timezone, formats }: Options, { match, id }: Layout): string {
  const mapping = JSON.stringify([fields, timezone, formats, match, id?.label], (_, value: unknown) =>
    value instanceof RegExp ? String(value) : value,
  );
  return shortHash(mapping);
}

export async function inspect(
  connection: MongoConnection,
  options: Options,
  job: string,
  request: InspectRequest,
): Promise<Destination> {
  const collection = fillStreamName(options.collection, request.stream.name);
  const endpointOf = (found: CollectionInfo | undefined): Endpoint => ({
    address: connection.address,
    name: `${options.database}.${collection}`,
    instance: found?.uuid ?? null,
  });
  const existing = await readCollection(connection, collection);
  const unique = existing?.uniqueIndexes ?? [];
  const layout = buildLayout(options, job, request, unique);
  const label = layout.id?.label ?? undefined;
  const example = existing && (await fetchFirstDocument(connection, collection));
  const facts = { options, request, layout, endpoint: endpointOf(existing), existing, example };
  const commands = planCommands(facts);

  const written = layout.fields?.map(({ name }) => name) ?? request.stream.key;
  const isUnique = [['_id'], ...unique].some((index) => index.every((name) => written.includes(name)));

  const rows = {
    exist: async (each: string) =>
      (await fetchFirstDocument(connection, collection, labelFilter(each))) !== undefined,
    removal: (each: string) =>
      `db.getCollection(${JSON.stringify(collection)}).deleteMany(${JSON.stringify({ [`_id.${SOURCE}`]: each })})`,
  };
  const removeAll = (): Promise<void> => {
    const deletes = [{ q: labelFilter(label!), limit: 0, collation: BYTE_ORDER }];
    return runDurably(connection, { delete: collection, deletes });
  };
  const findings = applyRules(RULES, facts);
  if (label !== undefined) findings.push(...(await checkLastLabel(request, facts.endpoint, label, rows)));

  return {
    endpoint: facts.endpoint,
    exists: existing !== undefined,
    empty: !example || (label !== undefined && !(await rows.exist(label))),
    rowLabel: label,
    expires: existing?.expires ?? false,
    resendHazard:
      layout.match.length > 0 ? null : 'an insert adds them again, or is refused by a unique index',
    // After a crash, an insert counts as written if a unique index finds the same document stored already.
    ...(isUnique && { replayHazard: null }),
    replacesAnyRow: layout.match.length > 0 && label === undefined,
    deleteHazard: deleteHazard(facts),
    keepsTombstones: false,
    isOwn: label !== undefined,
    mapping: hashMapping(options, layout),
    fields: layout.fields ? withTopLevelFields([...layout.fields, ...(layout.id?.parts ?? [])]) : undefined,
    // Without a label, the stream's documents cannot be told from any others in the collection.
    purger: label === undefined ? undefined : { when: 'before', removeAll },
    statements: commands.map((command) => JSON.stringify(command)),
    findings,
    scriptRunner: createClearRunner(connection, collection, request.preSql ?? []),
    async prepare() {
      // Another stream may have created the collection in the meantime.
      if (!request.dryRun)
        for (const command of commands) await runDurably(connection, command, CODE.namespaceExists);
      const ready = await connection.classified(() => readCollection(connection, collection));
      return { layout: layout as unknown as Json, endpoint: endpointOf(ready) };
    },
  };
}
