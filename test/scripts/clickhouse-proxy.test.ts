import { createClient, ClickHouseLogLevel } from '@clickhouse/client';
import { expect, test } from 'vitest';
import { faults, makeCertificate, scenario, testFolder, waitFor } from '../support/index.js';

async function proxied(tls?) {
  const t = await scenario();
  await t.sql('CREATE TABLE numbers (n UInt8) ENGINE = MergeTree ORDER BY n');
  const proxy = await t.proxyClickHouse({ tls });
  const client = createClient({
    url: t.env.CLICKHOUSE_URL,
    database: t.database,
    log: { level: ClickHouseLogLevel.OFF },
    tls: tls && { ca_cert: Buffer.from(tls.cert) },
  });
  return {
    proxy,
    insert: (n, abort_signal?) => client.insert({ table: 'numbers', values: [[n]], abort_signal }),
    stored: async () => (await t.sql('SELECT n FROM numbers ORDER BY n')).map(({ n }) => n),
  };
}

test.each([
  ['a refusal', faults.refuse(252, 'TOO_MANY_PARTS'), { code: '252', type: 'TOO_MANY_PARTS' }, [1, 3]],
  ['a refusal under HTTP 200', faults.refuse(241, 'MEMORY_LIMIT_EXCEEDED', 200), { code: '241' }, [1, 3]],
  ['a cut connection', faults.cut, { code: 'ECONNRESET' }, [1, 3]],
  ['a lost reply', faults.dropReply, { code: 'ECONNRESET' }, [1, 2, 3]],
])('%s meets the chosen insert alone', async (_name, fault, error, rows) => {
  const { proxy, insert, stored } = await proxied();
  proxy.onInsert(2, fault);

  await insert(1);
  await expect(insert(2)).rejects.toMatchObject(error);
  await insert(3);

  expect(await stored()).toEqual(rows);
  expect(proxy.inserts).toHaveLength(3);
});

test('a held insert lands only when it is released', async () => {
  const { proxy, insert, stored } = await proxied();
  const hold = faults.hold();
  const rule = proxy.onInsert(1, hold);

  const held = insert(1);
  await rule.reached();
  await insert(2);
  expect(await stored()).toEqual([2]);

  hold.release();
  await held;
  expect(await stored()).toEqual([1, 2]);
});

test('inserts go unanswered until the proxy is healed', async () => {
  const { proxy, insert, stored } = await proxied();
  proxy.fromInsert(1, faults.neverAnswer);

  for (const n of [1, 2]) {
    const giveUp = new AbortController();
    const unanswered = insert(n, giveUp.signal);
    await waitFor('the insert', () => proxy.inserts.length === n);
    giveUp.abort();
    await expect(unanswered).rejects.toThrow('aborted');
  }
  proxy.heal();
  await insert(3);

  expect(await stored()).toEqual([3]);
});

test('the proxy speaks TLS', async () => {
  const { proxy, insert, stored } = await proxied(await makeCertificate(testFolder()));
  await insert(1);
  expect(proxy.url).toMatch(/^https:/);
  expect(await stored()).toEqual([1]);
});
