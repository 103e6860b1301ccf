import { createHash } from 'node:crypto';
import {
  applyRules,
  type Destination,
  type Endpoint,
  type Finding,
  type InspectRequest,
  type Json,
} from '../../../src/plugin/index.js';
import { checkLastLabel } from '../../common/write/shared-tables.js';
import type { Connection } from '../client/connection.js';
import { CODE, hasCode } from '../client/errors.js';
import { type Facts, lacksIndex, RULES } from './checks.js';
import { scriptRunner } from './clear.js';
import { durable } from './commands.js';
import { collectionFor, type Layout, layoutOf, SOURCE } from './layout.js';
import type { Options } from './options.js';
import { labelFilter, purgerOf, withLabel } from './purge.js';
import { firstDocument, readCollection, type Stored } from './collection-info.js';

/** An index is built only while that costs nothing. */
function preparations(facts: Facts): Record<string, unknown>[] {
  const { collection, match } = facts.layout;
  const index = {
    key: Object.fromEntries(match.map((name) => [name, 1])),
    name: 'tidemark_key',
    unique: true,
  };
  return [
    ...(facts.stored ? [] : [{ create: collection }]),
    ...(lacksIndex(facts) && !facts.example ? [{ createIndexes: collection, indexes: [index] }] : []),
  ];
}

function deleteHazard({ layout: { match, fields, id }, request: { stream }, stored }: Facts): string | null {
  if (match.length === 0) return 'its documents are inserted, and not found by a key';
  if (stored?.isCapped) return 'it is capped';
  const known = fields?.filter(({ isKey }) => isKey).map(({ name }) => name) ?? stream.key;
  const isByKey =
    id !== null || (match.length >= stream.key.length && match.every((name) => known.includes(name)));
  return isByKey
    ? null
    : `its documents are found by ${match.join(', ')}, and a delete gives only the stream's key`;
}

async function isEmpty(connection: Connection, layout: Layout): Promise<boolean> {
  return (await firstDocument(connection, layout.collection, labelFilter(layout))) === undefined;
}

async function labelFindings(
  connection: Connection,
  { request, endpoint, layout: { collection, id } }: Facts,
): Promise<Finding[]> {
  if (id?.label == null) return [];
  return checkLastLabel(request, endpoint, id.label, {
    exist: async (label) => (await firstDocument(connection, collection, withLabel(label))) !== undefined,
    removal: (label) =>
      `db.getCollection(${JSON.stringify(collection)}).deleteMany(${JSON.stringify({ [`_id.${SOURCE}`]: label })})`,
  });
}

function mappingId({ fields, timezone, formats }: Options, { match, id }: Layout): string {
  const mapping = JSON.stringify([fields, timezone, formats, match, id?.label], (_, value: unknown) =>
    value instanceof RegExp ? String(value) : value,
  );
  return createHash('sha256').update(mapping).digest('hex').slice(0, 16);
}

export async function inspect(
  connection: Connection,
  options: Options,
  job: string,
  request: InspectRequest,
): Promise<Destination> {
  const collection = collectionFor(options, request.stream.name);
  const endpointOf = (found: Stored | undefined): Endpoint => ({
    address: connection.address,
    name: `${options.database}.${collection}`,
    instance: found?.uuid ?? null,
  });
  const stored = await readCollection(connection, collection);
  const unique = stored?.indexes.filter(({ isUnique }) => isUnique).map(({ fields }) => fields) ?? [];
  const layout = layoutOf(options, job, request, unique);
  const example = stored && (await firstDocument(connection, collection));
  const facts = { options, request, layout, endpoint: endpointOf(stored), stored, example };
  const commands = preparations(facts);
  const paths = layout.fields && [...layout.fields, ...(layout.id?.parts ?? [])].map(({ from }) => from);
  const written = layout.fields?.map(({ name }) => name) ?? request.stream.key;
  const isUnique = [['_id'], ...unique].some((index) => index.every((name) => written.includes(name)));

  return {
    endpoint: facts.endpoint,
    exists: stored !== undefined,
    empty: !example || (await isEmpty(connection, layout)),
    rowLabel: layout.id?.label ?? undefined,
    expires: stored?.expires ?? false,
    resendHazard:
      layout.match.length > 0 ? null : 'an insert adds them again, or is refused by a unique index',
    // An insert that a unique index finds stored already counts as written.
    ...(isUnique && { replayHazard: null }),
    replacesAnyRow: layout.match.length > 0 && layout.id?.label == null,
    deleteHazard: deleteHazard(facts),
    keepsTombstones: false,
    isOwn: layout.id?.label != null,
    mapping: mappingId(options, layout),
    fields: paths ? [...new Set(paths.flatMap((path) => [path, path.split('.', 1)[0]!]))] : undefined,
    purger: purgerOf(connection, layout),
    statements: commands.map((command) => JSON.stringify(command)),
    findings: [...applyRules(RULES, facts), ...(await labelFindings(connection, facts))],
    scriptRunner: scriptRunner(connection, collection, request),
    prepare: () =>
      connection.classified(async () => {
        for (const command of request.dryRun ? [] : commands) {
          await connection.db
            .command({ ...command, ...durable(connection.timeout) })
            .catch((error: unknown) => {
              // Another stream may have come first.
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
