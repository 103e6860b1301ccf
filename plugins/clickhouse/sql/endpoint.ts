import type { Endpoint } from '../../../src/plugin/index.js';
import type { Server } from '../client/server.js';
import { shown } from './quote.js';
import { instanceOf, type Table } from './catalog.js';

export function endpointOf(server: Server, table: Table): Endpoint {
  return { address: server.address, name: shown(table), instance: instanceOf(table) };
}
