import { cronTimes } from '../job/cron.js';
import type { Job } from '../job/job.js';
import type { Schedule } from '../job/schema.js';
import { formatDuration } from '../plugin/helpers/text.js';

export type ScheduledJob = Job & { schedule: Schedule };

/** When a job's ticks are. */
export interface Timetable {
  /** As shown to the user. A timetable with the same text has the same ticks. */
  text: string;
  /** When to run a job that was never scheduled before. */
  first(now: number): number;
  /** The ticks after `time`. */
  after(time: number): Iterator<number, never>;
}

export function timetableOf({ name, schedule }: Pick<ScheduledJob, 'name' | 'schedule'>): Timetable {
  const { cron = '', timezone = 'UTC', every } = schedule;
  if (every === undefined) {
    const after = (time: number): Iterator<number, never> => cronTimes({ cron, timezone, seed: name }, time);
    return { text: `${cron} (${timezone})`, first: (now) => after(now).next().value, after };
  }
  return {
    text: `every ${formatDuration(every)}`,
    first: (now) => now,
    *after(time) {
      for (let tick = time - (time % every); ;) yield (tick += every);
    },
  };
}
