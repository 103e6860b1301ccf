import { CronExpressionParser } from 'cron-parser';

interface Cron {
  cron: string;
  timezone?: string;
  /** Decides which value `H` stands for, so that it is the same in every process. */
  seed: string;
}

/** Yields the times after `after` at which the expression fires, in epoch milliseconds. */
export function* cronTimes({ cron, timezone = 'UTC', seed }: Cron, after: number): Generator<number, never> {
  const times = CronExpressionParser.parse(cron, {
    tz: timezone,
    hashSeed: seed,
    currentDate: new Date(after),
  });
  for (;;) yield times.next().getTime();
}

/** Says what is wrong with an expression, if anything. The text continues a sentence that starts with the key. */
export function cronProblem(cron: string): string | undefined {
  // The parser would fill a short expression up with stars.
  if (!/^(@\w+|(\S+\s+){4,5}\S+)$/.test(cron))
    return 'must have five fields, or six with seconds first, such as "*/5 * * * *"';
  try {
    cronTimes({ cron, seed: '' }, Date.now()).next();
    return undefined;
  } catch (error) {
    return `is not a cron expression that ever fires: ${(error as Error).message}`;
  }
}
