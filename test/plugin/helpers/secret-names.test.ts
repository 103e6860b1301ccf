import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';

test('the value of a variable with such a name is hidden, and that of another is shown', async () => {
  const s = await scenario();
  await s.orders.insertOne({ updateDate: new Date(0) });
  const job = s.job({
    writer: { postSql: "SELECT '${API_KEY}', '${DB_PWD}', '${SORT_KEY}', '${TOKEN_COUNT}'" },
  });
  const env = { API_KEY: 'hunter2', DB_PWD: 'hunter3', SORT_KEY: 'customer', TOKEN_COUNT: '1234' };
  const { stderr } = await s.cli(['run', job], { env });
  expect(stderr).toContain("SELECT '***', '***', 'customer', '1234'");
});
