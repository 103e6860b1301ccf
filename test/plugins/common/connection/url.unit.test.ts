import { expect, test } from 'vitest';
import { serverOptions as clickhouse } from '../../../../plugins/clickhouse/client/options.js';
import { parseUrl } from '../../../../plugins/sql/client/login.js';
import { serverOptions as mongodb } from '../../../../plugins/mongodb/client/options.js';

const ACCEPTS = {
  mongodb: (url) => mongodb.url.safeParse(url).success,
  http: (url) => clickhouse.url.safeParse(url).success,
  mysql: (url) => parseUrl(url, ['mysql']) !== undefined,
};

test.each(Object.entries(ACCEPTS))(
  'no part of a password passes for the host of a %s URL',
  (scheme, accepts) => {
    const passwords = ['p@ss:w/rd#1', 'p@ss/word', 'p@ss?word', 'p@ss#word', '12/34'];
    const urlWith = (password) => `${scheme}://app:${password}@localhost/shop`;

    expect(passwords.map(urlWith).filter(accepts)).toEqual([]);
    expect(passwords.map(encodeURIComponent).map(urlWith).every(accepts)).toBe(true);
  },
);

test.each(Object.entries(ACCEPTS))('a bare percent sign is refused in a %s URL', (scheme, accepts) => {
  const passwords = ['50%off', '50%=off', '100%ü', '50%ab'];
  const urlWith = (password) => `${scheme}://app:${password}@localhost/shop`;

  expect(passwords.map(urlWith).filter(accepts)).toEqual([]);
  expect(passwords.map(encodeURIComponent).map(urlWith).every(accepts)).toBe(true);
  expect(accepts(`${scheme}://localhost/shop%`)).toBe(false);
});

test("a # does not cut short the password among a ClickHouse URL's parameters", () => {
  const urls = ['a#b', 'a#', 'a%23b'].map((password) => `http://localhost/?password=${password}`);

  expect(urls.map(ACCEPTS.http)).toEqual([false, false, true]);
});
