import { z } from 'zod';
import { option } from '../../plugin/options.js';
import { wait } from './durations.js';

export const schedule = z
  .strictObject({
    cron: z.string().trim().optional().describe('Five fields, or six with seconds first.'),
    timezone: option.timezone.optional().describe('The zone of `cron`. Default: UTC.'),
    every: option.duration
      .refine((value) => value >= 100, 'must be at least 100ms')
      .optional()
      .describe('An interval, in place of `cron`.'),
    timeout: wait.prefault('6h').describe('When a run is stopped, to be continued as after any failure.'),
    retry: z
      .strictObject({
        attempts: option
          .integer(1)
          .optional()
          .describe('Failed runs in a row, after which only ticks start one.'),
        delay: wait
          .prefault('30s')
          .describe('The pause after a failed run. Each later one is twice as long.'),
        maxDelay: wait.prefault('15m').describe('The longest pause.'),
      })
      .prefault({})
      .describe('How a failed run is repeated before its next tick.'),
  })
  .refine(
    ({ cron, every }) => (cron === undefined) !== (every === undefined),
    'takes one of `cron` and `every`',
  );
