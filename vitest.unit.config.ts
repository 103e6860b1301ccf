import { defineConfig } from 'vitest/config';
import all from './vitest.config.js';

// The tests that need no server and no build. They never wait, so each core gets one worker.
export default defineConfig({
  test: { ...all.test, include: ['test/**/*.unit.test.ts'], globalSetup: [], maxWorkers: '100%' },
});
