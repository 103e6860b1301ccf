// Refuses a stream in which two documents have one key, since they would become one row.
import { isToken } from '../../../plugin/changes.js';
import { cursorType } from '../../../plugin/cursor.js';
import type { Finding } from '../../../plugin/errors.js';
import { formatList, truncate } from '../../../plugin/helpers/text.js';
import { draftPlan } from '../../../state/rules/window.js';
import { hidesKey } from '../hiding.js';
import type { Examined, SourceFacts, Target } from '../inspection.js';

const RULE = 'key-repeated';

/** A full copy loses nothing by a repeated key if all of its destinations keep every row. */
export function isHarmlessRepeat({ rule }: Finding, { pipeline }: SourceFacts, targets: Target[]): boolean {
  return (
    rule === RULE && !pipeline.incremental && targets.every(({ destination }) => destination.keepsEveryRow)
  );
}

/** The whole stream is searched once, and before each load. Other runs search only what they will read. */
export async function checkKey(source: SourceFacts, readsAll: boolean): Promise<Examined> {
  const { reader, stream, pipeline, survey, shapes } = source;
  const { state } = source.saved;
  const { watermark } = state;
  const { cursor } = survey;
  if (!reader.repeatedKey || stream.key.length === 0 || pipeline.accept.includes(RULE))
    return { findings: [], passed: [] };

  const check = `${RULE} ${stream.key.join()}`;
  const passed: Examined = { findings: [], passed: [check] };
  const isNarrow = !readsAll && watermark !== null && state.passed?.includes(check) === true;
  if (isNarrow && isToken(watermark)) return passed;
  const from =
    isNarrow && !isToken(watermark) && cursor?.type === cursorType(watermark)
      ? draftPlan(state, { kind: 'ordinary' }, cursor, survey.at).from
      : cursor?.initial;
  const key = await reader.repeatedKey(
    stream.name,
    from === undefined ? undefined : { field: cursor!.field, from },
  );
  if (key === undefined) return passed;

  const which = hidesKey([...shapes.values()]) ? 'same key' : `key ${truncate(key)}`;
  const message = `Two rows of ${stream.source.name} have the ${which}, so they would become one.`;
  const fix = `Set the reader's \`key\` to fields that are unique together. It is now ${formatList(stream.key)}.`;
  return { findings: [{ level: 'fatal', rule: RULE, message, fix }], passed: [] };
}
