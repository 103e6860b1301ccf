// Inspects the collection of one stream before a run, and prepares it.
import type { Document } from 'mongodb';
import {
  applyRules,
  type Destination,
  type Endpoint,
  type Finding,
  type InspectRequest,
  type Json,
  type Purger,
  shortHash,
} from '../../../src/plugin/index.js';
import { checkLastLabel, fillStreamName, SOURCE } from '../../common/write/shared-tables.js';
import type { Connection } from '../client/connection.js';
import { CODE, hasCode } from '../client/errors.js';
import { type Facts, lacksIndex, RULES } from './checks.js';
import { createClearRunner } from './clear.js';
import { runDurably } from './commands.js';
import { buildLayout, type Layout } from './layout.js';
import type { Options } from './options.js';
import { BYTE_ORDER, fetchFirstDocument, readCollection, type CollectionInfo } from './collection-info.js';

/** The commands that create what is missing. Only an empty collection gets an index, since that costs nothing. */
function planCommands(facts: Facts): Document[] {
  const { collection, match } = facts.layout;
  const index = {
    key: Object.fromEntries(match.map((name) => [name, 1])),
    name: 'tidemark_key',
    unique: true,
  };
  return [
    ...(facts.existing ? [] : [{ create: collection }]),
    ...(lacksIndex(facts) && !facts.example ? [{ createIndexes: collection, indexes: [index] }] : []),
  ];
}

function deleteHazard({
  layout: { match, fields, id },
  request: { stream },
  existing,
}: Facts): string | null {
  if (match.length === 0) return 'its documents are inserted, and not found by a key';
  if (existing?.isCapped) return 'it is capped';
  const known = fields?.filter(({ isKey }) => isKey).map(({ name }) => name) ?? stream.key;
  const isByKey =
    id !== null || (match.length >= stream.key.length && match.every((name) => known.includes(name)));
  return isByKey
    ? null
    : `its documents are found by ${match.join(', ')}, and a delete gives only the stream's key`;
}

/** The filter for the documents with a label. It is a range of `_id`, so that it can use that index. */
function labelFilter(label: string): Document {
  return { _id: { $gte: { [SOURCE]: label }, $lt: { [SOURCE]: `${label}\0` } } };
}

async function hasLabel(connection: Connection, collection: string, label: string): Promise<boolean> {
  return (await fetchFirstDocument(connection, collection, labelFilter(label))) !== undefined;
}

function createPurger(connection: Connection, collection: string, label: string): Purger {
  const command = {
    delete: collection,
    deletes: [{ q: labelFilter(label), limit: 0, collation: BYTE_ORDER }],
  };
  return { when: 'before', removeAll: () => connection.classified(() => runDurably(connection, command)) };
}

async function checkLabel(
  connection: Connection,
  { request, endpoint, layout: { collection, id } }: Facts,
): Promise<Finding[]> {
  if (id?.label == null) return [];
  return checkLastLabel(request, endpoint, id.label, {
    exist: (label) => hasLabel(connection, collection, label),
    removal: (label) =>
      `db.getCollection(${JSON.stringify(collection)}).deleteMany(${JSON.stringify({ [`_id.${SOURCE}`]: label })})`,
  });
}

function hashMapping({ fields, timezone, formats }: Options, { match, id }: Layout): string {
  const mapping = JSON.stringify([fields, timezone, formats, match, id?.label], (_, value: unknown) =>
    value instanceof RegExp ? String(value) : value,
  );
  return shortHash(mapping);
}

export async function inspect(
  connection: Connection,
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
  const unique = existing?.indexes.filter(({ isUnique }) => isUnique).map(({ fields }) => fields) ?? [];
  const layout = buildLayout(options, job, request, unique);
  const label = layout.id?.label ?? undefined;
  const example = existing && (await fetchFirstDocument(connection, collection));
  const facts = { options, request, layout, endpoint: endpointOf(existing), existing, example };
  const commands = planCommands(facts);
  const paths = layout.fields && [...layout.fields, ...(layout.id?.parts ?? [])].map(({ from }) => from);
  const written = layout.fields?.map(({ name }) => name) ?? request.stream.key;
  const isUnique = [['_id'], ...unique].some((index) => index.every((name) => written.includes(name)));

  return {
    endpoint: facts.endpoint,
    exists: existing !== undefined,
    empty: !example || (label !== undefined && !(await hasLabel(connection, collection, label))),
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
    fields: paths ? [...new Set(paths.flatMap((path) => [path, path.split('.', 1)[0]!]))] : undefined,
    // Without a label, the stream's documents cannot be told from any others in the collection.
    purger: label === undefined ? undefined : createPurger(connection, collection, label),
    statements: commands.map((command) => JSON.stringify(command)),
    findings: [...applyRules(RULES, facts), ...(await checkLabel(connection, facts))],
    scriptRunner: createClearRunner(connection, collection, request.preSql ?? []),
    prepare: () =>
      connection.classified(async () => {
        for (const command of request.dryRun ? [] : commands) {
          await runDurably(connection, command).catch((error: unknown) => {
            // Another stream may have created the collection in the meantime.
            if (!hasCode(error, CODE.namespaceExists)) throw error;
          });
        }
        return {
          layout: layout as unknown as Json,
          endpoint: endpointOf(await readCollection(connection, collection)),
        };
      }),
  };
}
