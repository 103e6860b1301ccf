// What the scheduler and a runner process say to each other.
import type { Observer, RunOptions } from '../engine/runtime/context.js';
import type { RunResult } from '../engine/runtime/result.js';
import type { Definition } from '../job/job.js';
import type { Variables } from '../job/variables.js';

/** What all runs of one scheduler have in common. */
export interface Common extends Pick<RunOptions, 'temporal'> {
  parameters: Variables;
}

export type ToRunner =
  | ({ type: 'run'; definition: Definition; state: string } & Common)
  /** With a `failure`, the run counts as failed, and otherwise as interrupted. */
  | { type: 'stop'; failure?: { message: string; fix?: string } };

export type FromRunner =
  | { type: 'log'; entry: Parameters<Observer['log']> }
  | { type: 'end'; result: RunResult; residentBytes: number };
