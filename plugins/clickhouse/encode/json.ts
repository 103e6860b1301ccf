// ClickHouse's JSON type, sent as text for the server to parse.
import { type Source, Type } from '../../common/bson.js';
import { Misfit } from '../../common/loss.js';
import { type Encode, type Rules, wrongType } from './encode.js';
import { jsonText, string } from './text.js';

/** The type stores no path for a null or an empty document. */
const DROPS_FIELD = 1;
/** It takes a dotted name for a path, and refuses a path that it gets twice. */
const MISREADS_NAME = 2;
const DOT = 0x2e;

/** Which of those two would befall a document or array. */
function hazardsIn(source: Source, start: number, isArray: boolean): number {
  const { bytes } = source;
  const limit = source.documentEnd(start);
  let hazards = 0;
  for (let field = start + 4; field < limit;) {
    const type = bytes[field] as Type;
    const at = source.nameEnd(field + 1, limit);
    if (at === field + 2) hazards |= MISREADS_NAME;
    while (++field < at) if (bytes[field] === DOT) hazards |= MISREADS_NAME;
    field = source.valueEnd(type, at, limit);
    if (!isArray && (type === Type.Null || (type === Type.Document && field - at === 5)))
      hazards |= DROPS_FIELD;
    if (type === Type.Document || type === Type.Array) hazards |= hazardsIn(source, at, type === Type.Array);
  }
  return hazards;
}

/** For a column of the user's choosing, a dotted name is a path, as it is in ClickHouse. */
export function json(rules: Rules, isInferred = false): Encode {
  return (out, source, type, at) => {
    if (type === Type.Document) {
      // Writing comes first, since it limits the depth.
      jsonText(out, source, type, at);
      const hazards = hazardsIn(source, at, false);
      if (isInferred && hazards & MISREADS_NAME) throw new Misfit('it has a dotted or empty field name');
      if (hazards & DROPS_FIELD) rules.note('null or empty fields dropped');
    } else if (type === Type.String && source.string(at).trimStart().startsWith('{'))
      string(out, source, type, at);
    else throw wrongType();
  };
}
