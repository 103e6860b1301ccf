// A rejected document is explained twice. The `reason` is free text that may quote values, so it goes only to the
// state file and to `sync rejects list`. The summary is made here from parts that hold no values, and is shown
// everywhere else: in logs, errors, hooks, the status page and Temporal's history.

/**
 * What is wrong with a row. No part may hold a value of the row, or a message from a server or a library.
 *
 * - `valueType` names the type of the value, such as `string`. `wantedType` is the column's type.
 * - `code` is the server's number or name for the error.
 * - `place` is a file and a line.
 */
export type Diagnosis = { place?: string } & (
  | { kind: 'misfit'; valueType: string; wantedType: string }
  | { kind: 'refused'; server: string; code: string }
  | { kind: keyof typeof PROBLEMS }
);

const PROBLEMS = {
  missing: 'it has no value, and one is needed',
  'no-column': 'the destination has no column for it',
  duplicate: 'another row has the same key',
  'bad-key': 'it cannot be a key, or could clash with another key',
  'too-large': 'the document is too large',
  malformed: 'the document is not valid BSON, or is nested too deeply',
  unreadable: 'the row cannot be read',
  thrown: 'the script threw an error',
  'bad-result': 'the script returned a result that cannot be used',
};

const UNKNOWN = 'it was rejected';

function problemText(diagnosis: Diagnosis): string {
  if (diagnosis.kind === 'misfit')
    return `a value of type ${diagnosis.valueType} does not fit ${diagnosis.wantedType}`;
  if (diagnosis.kind === 'refused') return `${diagnosis.server} refused it with the error ${diagnosis.code}`;
  // A plugin in plain JavaScript can give any kind.
  return Object.hasOwn(PROBLEMS, diagnosis.kind) ? PROBLEMS[diagnosis.kind] : UNKNOWN;
}

/** Says what is wrong with a row in words that anyone may see. */
export function formatDiagnosis(diagnosis: Diagnosis | undefined): string {
  if (!diagnosis) return UNKNOWN;
  return problemText(diagnosis) + (diagnosis.place === undefined ? '' : ` (${diagnosis.place})`);
}
