import { expect, test } from 'vitest';
import { serverError, withServerDefaults } from '../../src/temporal/server.js';

test.each([
  ['UNAVAILABLE', 14, 'transient', 'Cannot reach Temporal at host:7233: no to ***.'],
  ['RESOURCE_EXHAUSTED', 8, 'transient', 'Temporal at host:7233 is at a limit: no to ***.'],
  ['UNIMPLEMENTED', 12, 'refused', 'Temporal at host:7233 refuses: no to ***.'],
  ['UNAUTHENTICATED', 16, 'refused', 'Temporal at host:7233 refuses: no to ***.'],
])('%s (%d) is %s', (_, code, kind, message) => {
  const thrown = new Error('A request failed', { cause: { code, details: 'no to the-key' } });
  expect(serverError(withServerDefaults({ address: 'host:7233', apiKey: 'the-key' }), thrown)).toMatchObject({
    kind,
    message,
  });
});
