import type { Incremental } from '../job/schema.js';
import type { Token } from '../plugin/changes.js';
import { type CursorType, cursorType } from '../plugin/cursor.js';
import { type Finding, SyncError } from '../plugin/errors.js';
import type { Reader } from '../plugin/reader.js';
import { parseCursor } from '../state/cursor-text.js';
import { cursorMark, type CursorSpec, type StreamState } from '../state/stream-state.js';
import { timeScale } from '../state/time-scale.js';
import { type CursorFacts, DEFAULT_LOOKBACK } from '../state/window.js';

export interface Surveyed {
  /** This host's time before the source was asked. */
  at: number;
  /** Absent for a job that does not read by a cursor. */
  cursor?: CursorFacts;
  spec?: CursorSpec;
  /** The present of the change stream, for a job that follows one. */
  token?: Token;
  findings: Finding[];
}

function cursorSpec({ cursor, unit, format, timezone }: Incremental): CursorSpec | undefined {
  return cursor === undefined ? undefined : { field: cursor, unit, format, timezone };
}

/** Fixes the point up to which a run reads: a cursor's bound, or a token. */
export async function surveySource(
  reader: Reader,
  stream: string,
  incremental: Incremental | undefined,
  state: StreamState,
): Promise<Surveyed> {
  const at = Date.now();
  if (!incremental) return { at, findings: [] };
  const { identity } = state;
  const mark = cursorMark(state);
  let spec = cursorSpec(incremental);
  let token: Token | undefined;
  if (incremental.changeStream) {
    if (!reader.changes)
      throw SyncError.refused('This reader has no change stream.', 'Use `incremental.cursor`.');
    token = await reader.changes.present(stream);
    // A cursor's watermark means that one last window is to be read by that cursor.
    spec = mark === undefined ? undefined : identity ? (identity.cursor ?? undefined) : spec;
  }
  if (!spec) return { at, token, findings: [] };

  const isSameCursor = !identity || identity.cursor?.field === spec.field;
  const savedType = mark !== undefined && isSameCursor ? cursorType(mark) : undefined;
  return { at, token, ...(await surveyCursor(reader, stream, incremental, spec, savedType)) };
}

/** The reader knows best the format of text that it makes itself. */
function withFormat(spec: CursorSpec, format: string | undefined): CursorSpec {
  return format === undefined ? spec : { field: spec.field, format };
}

/** `savedType` is the watermark's type, which later runs must keep to. */
async function surveyCursor(
  reader: Reader,
  stream: string,
  incremental: Incremental,
  given: CursorSpec,
  savedType: CursorType | undefined,
): Promise<Pick<Surveyed, 'cursor' | 'spec' | 'findings'>> {
  if (!reader.survey) throw SyncError.refused('This reader cannot be incremental.', 'Remove `incremental`.');

  const { initial, lookback = DEFAULT_LOOKBACK } = incremental;
  const implied = given.unit ? 'number' : given.format ? 'string' : undefined;
  const survey = await reader.survey(stream, {
    field: given.field,
    type: incremental.type ?? savedType ?? implied,
    ceiling: (type, time, format) => timeScale(type, withFormat(given, format))?.ceiling(time),
  });
  const spec = withFormat(given, survey.format);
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
  return { cursor, spec, findings: survey.findings ?? [] };
}
