import type { StateManager } from '../../state/manager/state-manager.js';
import type { Inspection, LoadStepFacts } from '../inspect/inspection.js';
import type { Context } from '../runtime/context.js';

/** Streams that go through their life cycle together. Most streams are a group of one, with a step that does nothing. */
export interface StreamGroup {
  labels: string[];
  step: LoadStep;
}

/** The streams of a group that are still running, and the means to save their state. */
export interface GroupState {
  members: Inspection[];
  context: Pick<Context, 'job' | 'store' | 'observer' | 'stop'>;
  stateManager: StateManager;
}

/** Work that is done around the load of a group, such as preSql and postSql. `streams.ts` calls it in this order. */
export interface LoadStep {
  /** What the inspection of a stream must know of this step. `hasPrepared` is set once `prepare` has run. */
  describe?(label: string, hasPrepared: boolean): LoadStepFacts;
  /** Throws if the group must not go on with only these of its streams. */
  requireStreams?(labels: string[]): void;
  /** Whether an earlier run has left `finish` to be done before any new row is written. */
  isUnfinished?(members: Inspection[]): boolean;
  /** Runs before the load. Resolves true if the streams must then be inspected again. */
  prepare?(group: GroupState): Promise<boolean>;
  /** Runs right before the first write, and returns the members as they are to be loaded. */
  begin?(group: GroupState): Promise<Inspection[]>;
  /** Why a stream is not loaded in this run, if it is not. The user gets that as a warning. */
  reasonToSkip?(member: Inspection): string | undefined;
  /** Whether all members have been loaded, so that `finish` is due. */
  isLoaded?(group: GroupState): Promise<boolean>;
  finish?(group: GroupState): Promise<void>;
  /** For `sync plan`: the statements that the step would run before and after a stream's load. */
  explain?(member: Inspection): { before: string[]; after: string[] };
}

/** The step of the group that has this stream. */
export function findStep(groups: readonly StreamGroup[], label: string): LoadStep {
  return groups.find(({ labels }) => labels.includes(label))?.step ?? {};
}
