import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    // Every file runs the CLI, and some run servers of their own.
    maxWorkers: 2,
    // These only end a test that hangs. No test measures time.
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});
