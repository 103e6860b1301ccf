import type { Incremental } from '../job/schema.js';
import type { CursorType } from '../plugin/cursor.js';
import { type Finding, SyncError } from '../plugin/errors.js';
import type { Reader } from '../plugin/reader.js';
import { parseCursor } from '../state/cursor-text.js';
import type { CursorSpec } from '../state/stream-state.js';
import { timeScale } from '../state/time-scale.js';
import { type CursorFacts, DEFAULT_LOOKBACK } from '../state/window.js';

export interface Surveyed {
  /** This host's time before the source was asked. */
  at: number;
  /** Absent for a job that is not incremental. */
  cursor?: CursorFacts;
  findings: Finding[];
}

export function cursorSpec({ cursor, unit, format, timezone }: Incremental): CursorSpec {
  return { field: cursor, unit, format, timezone };
}

/** Fixes a run's bound. `savedType` is the watermark's type, which later runs must keep to. */
export async function surveyCursor(
  reader: Reader,
  stream: string,
  incremental: Incremental | undefined,
  savedType?: CursorType,
): Promise<Surveyed> {
  const at = Date.now();
  if (!incremental) return { at, findings: [] };
  if (!reader.survey) throw SyncError.refused('This reader cannot be incremental.', 'Remove `incremental`.');

  const spec = cursorSpec(incremental);
  const { initial, lookback = DEFAULT_LOOKBACK } = incremental;
  const implied = spec.unit ? 'number' : spec.format ? 'string' : undefined;
  const survey = await reader.survey(stream, {
    field: spec.field,
    type: incremental.type ?? savedType ?? implied,
    ceiling: (type, time) => timeScale(type, spec)?.ceiling(time),
  });
  // With no cursor value in the source, any type gives the same empty windows.
  const type = survey.type ?? (typeof initial === 'number' ? 'number' : 'date');
  const scale = timeScale(type, spec);
  // Text in another format is refused here, before anything is changed.
  if (survey.bound !== undefined) scale?.timeOf(survey.bound);
  const cursor: CursorFacts = {
    field: spec.field,
    type,
    scale,
    lookback,
    clock: survey.clock,
    bound: survey.bound,
    initial:
      initial === undefined || initial === 'destination' ? undefined : parseCursor(initial, type, spec),
  };
  return { at, cursor, findings: survey.findings };
}
