// One call of a command: what it is given, and the exit status that it returns.
import type { RunResult } from '../engine/runtime/result.js';
import type { Finding } from '../plugin/errors.js';
import type { Terminal } from './output/terminal.js';

export interface CommonFlags {
  json?: boolean;
  stream?: string[];
  state?: string;
  param?: string[];
  /** DataX's name for --param. */
  params?: string[];
  logLevel: string;
}

/** One call of a command. */
export interface Call<Flags = unknown> {
  /** The positional arguments. */
  args: string[];
  flags: Flags & CommonFlags;
  parameters: Record<string, string>;
  terminal: Terminal;
  stop: AbortSignal;
}

export const EXIT = { success: 0, failed: 1, refused: 2, busy: 3 } as const;

/** After a signal, `addAction` replaces this status with the signal's. */
export function exitStatus({ status, errorKind }: Pick<RunResult, 'status' | 'errorKind'>): number {
  if (status === 'succeeded') return EXIT.success;
  return errorKind === 'refused' || errorKind === 'busy' ? EXIT[errorKind] : EXIT.failed;
}

export function findingsStatus(findings: readonly Finding[]): number {
  return findings.some(({ level }) => level === 'fatal') ? EXIT.refused : EXIT.success;
}

/** Picks the status that most needs attention among those of several jobs. */
export function worstStatus(statuses: number[]): number {
  return [EXIT.failed, EXIT.refused, EXIT.busy].find((status) => statuses.includes(status)) ?? EXIT.success;
}
