import type { Endpoint } from '../../../src/plugin/index.js';
import type { ClickHouseServer } from '../client/server.js';
import { displayName } from './quote.js';
import { instanceOf, type Table } from './catalog.js';

export function endpointOf(server: ClickHouseServer, table: Table): Endpoint {
  return { address: server.address, name: displayName(table), instance: instanceOf(table) };
}
