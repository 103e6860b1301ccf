// Up to format 3, the errors and warnings of a run could quote a document's values. The migration to format 4
// cuts them off with this function.

/** In those messages, every value came after one of these phrases. */
const BEFORE_VALUES = new RegExp(
  [
    'rejected(?:, over the error limit| within the error limit| again)[^:]*(?=:)',
    'to find it by was rejected',
    'takes too few of the rows',
    'refused to delete from',
    'answered(?=:)',
    'ALTER failed',
    'have the key',
    'set the key',
    'The changed document',
    'The cursor value',
  ].join('|'),
);

function cutOff(message: string): string {
  const found = BEFORE_VALUES.exec(message);
  if (!found) return message;
  const kept = message.slice(0, found.index + found[0].length);
  return `${kept} … (An upgrade removed the rest, because it could quote a document.)`;
}

/** Takes and returns the JSON of a run's summary, or of the scheduler's note. */
export function withoutQuotedValues(json: string): string {
  return JSON.stringify(JSON.parse(json), (name, value: unknown) => {
    if (name === 'error' && typeof value === 'string') return cutOff(value);
    return name === 'warnings' && Array.isArray(value) ? value.map(String).map(cutOff) : value;
  });
}
