import { isAboutState } from '../../support/clickhouse-proxy.js';
import { type faults, waitFor } from '../../support/index.js';
import { type Scenario, storageOf } from '../../support/steps.js';

type Proxy = Awaited<ReturnType<Scenario['proxyClickHouse']>>;

export const TRUNCATE = 'TRUNCATE TABLE {table}';
export const SWAP = 'EXCHANGE TABLES {table} AND live';

/** A table that keeps every row that it is sent. */
export const plainTable = (s: Scenario, name = 'orders') =>
  s.sql(
    `CREATE TABLE ${name} (_id Int32, amount UInt8, updateDate DateTime64(3, 'UTC')) ENGINE = MergeTree ORDER BY _id`,
  );

/** With any duplicates. */
export const allIds = async (s: Scenario, table = 'orders') =>
  (await s.sql(`SELECT toInt32(_id) AS id FROM ${await storageOf(s, table)} ORDER BY id`)).map(
    ({ id }) => id,
  );

/** The first word of each statement that changes something but the state's copy, of those that reached the server. */
export const verbs = (proxy: Proxy) =>
  proxy.requests
    .filter((request) => request.status !== undefined && !isAboutState(request))
    .map(({ query }) => query.trim().split(/\s/, 1)[0]!)
    .filter((verb) => !['SELECT', 'CHECK'].includes(verb));

export const count = (proxy: Proxy, verb: string) => verbs(proxy).filter((each) => each === verb).length;

/** Kills a run while it waits for the answer to a statement, which the server has carried out or never seen. */
export async function killAtStatement(
  s: Scenario & { proxy: Proxy },
  job: string,
  verb: string,
  ran: boolean,
) {
  let reached = false;
  const fault: faults.Fault = async ({ deliverOnly }) => {
    if (ran) await deliverOnly();
    reached = true;
  };
  s.proxy.on(({ query }) => query.startsWith(verb) && fault);
  const run = s.start(['run', job]);
  await waitFor(verb, () => reached);
  await run.kill();
  s.proxy.heal();
}
