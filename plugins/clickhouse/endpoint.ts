import type { Endpoint } from '../../src/plugin/index.js';
import type { Server } from './server.js';
import { shown } from './sql.js';
import { instanceOf, type Table } from './table.js';

export function endpointOf(server: Server, table: Table): Endpoint {
  return { address: server.address, name: shown(table), instance: instanceOf(table) };
}
