import { expect, test } from 'vitest';
import { isLoopback } from '../../src/plugin/helpers/url.js';
import { formatAddress, parseAddress } from '../../src/web/access.js';

test.each([
  ['9464', '127.0.0.1:9464', true],
  [':0', '127.0.0.1:0', true],
  ['localhost:80', 'localhost:80', true],
  ['127.8.0.1:80', '127.8.0.1:80', true],
  ['[::1]:80', '[::1]:80', true],
  ['[::]:80', '[::]:80', false],
  ['0.0.0.0:80', '0.0.0.0:80', false],
  ['0:80', '0:80', false],
  ['127.0.0.1.example:80', '127.0.0.1.example:80', false],
])('%s is %s, and loopback is %s', (given, text, loopback) => {
  const address = parseAddress(given);
  expect([formatAddress(address), isLoopback(address.host)]).toEqual([text, loopback]);
});

test.each(['', 'localhost', 'localhost:', '65536', '::1:80', '[host]:80', 'http://localhost:80', ':-1'])(
  '"%s" is refused',
  (given) => {
    expect(() => parseAddress(given)).toThrow('is not an address');
  },
);
