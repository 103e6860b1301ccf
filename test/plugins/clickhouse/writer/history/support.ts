import type { Document } from 'mongodb';
import type { SeenRequest } from '../../../../support/clickhouse-proxy.js';
import type { PartialJob } from '../../../../support/job-file.js';
import { at, type Scenario } from '../../../../support/steps.js';

export const STORAGE = '_tidemark_orders_history';

export const historyJob = (s: Scenario, { writer, ...rest }: PartialJob = {}) =>
  s.job({ writer: { history: true, ...writer }, ...rest });

/** A time that many hours after the fixed one. An hour is beyond the lookback. */
export const hour = (hours: number) => at(hours * 3600);

export const order = (_id: number, status: string, hours: number, more: Document = {}) => ({
  _id,
  status,
  updateDate: hour(hours),
  ...more,
});

export const change = (s: Scenario, _id: number, fields: Document) =>
  s.db.collection<{ _id: number }>('orders').updateOne({ _id }, { $set: fields });

export const remove = (s: Scenario, _id: number) =>
  s.db.collection<{ _id: number }>('orders').deleteOne({ _id });

export const writesHistory = ({ query }: SeenRequest) => /^INSERT INTO \S+_history`/.test(query);

/** Each state's key, value and times in epoch milliseconds, in order. */
export async function rawStates(s: Scenario, value = 'status', view = 'orders_history') {
  const rows = await s.sql(
    `SELECT toInt32(_id) AS id, ${value} AS value, toUnixTimestamp64Milli(_valid_from) AS since,
       toUnixTimestamp64Milli(_valid_to) AS until FROM ${view} ORDER BY id, since`,
  );
  return rows as { id: number; value: unknown; since: number; until: number | null }[];
}

/** The same as lists. A time is given as for `hour`, or as `read` if it is within the last hour. */
export async function states(...query: Parameters<typeof rawStates>) {
  const shown = (time: number | null) =>
    time && (Math.abs(Date.now() - time) < 3_600_000 ? 'read' : (time - hour(0).getTime()) / 3_600_000);
  return (await rawStates(...query)).map(({ id, value, since, until }) => [
    id,
    value,
    shown(since),
    shown(until),
  ]);
}
