import { defineConfig } from 'vitest/config';
import { SlowFirst } from './test/support/slow-first.js';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    // Much of a test is waiting for a server, so two cores have room for four.
    maxWorkers: 4,
    // Files share their worker's modules and CLI processes. So a test must undo what it changes globally.
    isolate: false,
    sequence: { sequencer: SlowFirst },
    // These only end a test that hangs. No test measures time.
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});
