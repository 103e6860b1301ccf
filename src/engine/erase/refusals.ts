// The reasons to erase nothing at all. An erasure cannot be undone, so a key must name one document beyond doubt.
import { SyncError } from '../../plugin/errors.js';
import { formatList, pluralize, truncate } from '../../plugin/helpers/text.js';
import { formatProblem } from '../runtime/findings.js';
import { type Candidate, type EraseOptions, type Examination, groupBy } from './examine.js';
import { describeKeys, invalidKey, type TypedKey } from './typed-key.js';

type Found = Candidate & { stream: string };

const isDocument = ({ hasValues, copiedKey }: Candidate): boolean => hasValues || copiedKey !== undefined;

const listKeys = (candidates: readonly Candidate[]): string =>
  formatList([...new Set(candidates.map(({ given }) => truncate(given.text)))]);

/** Whether the stream's keys can have the type of one of its readings. */
export function hasKeyType({ readings }: Candidate, { keyTypes = [] }: { keyTypes?: string[] }): boolean {
  return keyTypes.length === 0 || readings.some(({ type }) => keyTypes.includes(type));
}

function refuseUnfitKey(examinations: readonly Examination[], keys: readonly TypedKey[]): void {
  const fitting = new Set(
    examinations.flatMap(({ candidates, inspection }) =>
      candidates
        .filter((each) => each.isStored || each.hasValues || hasKeyType(each, inspection.stream))
        .map(({ given }) => given),
    ),
  );
  const unfit = keys.find((key) => !fitting.has(key));
  if (!unfit) return;
  const forms = examinations
    .filter(({ inspection }) => inspection.stream.key.length > 0)
    .map(({ inspection }) => `those of ${inspection.label} are ${describeKeys(inspection.stream)}`);
  throw invalidKey(unfit, `cannot be a key: ${formatList(forms, 3)}`, 'Correct it. Nothing was erased.');
}

/** Any text can be a key, so a whole line of a table would otherwise pass for the key of a document that was never stored. */
function refuseLineOfTable(examinations: readonly Examination[], keys: readonly TypedKey[]): void {
  const known = new Set(
    examinations.flatMap(({ candidates }) =>
      candidates.flatMap((each) => (each.isStored || isDocument(each) ? each.given : [])),
    ),
  );
  const line = keys.find((key) => !known.has(key) && /^'.*'$|^[^"{].*[,;\t]/.test(key.text));
  if (line)
    throw invalidKey(
      line,
      'is the key of no document, and has a separator or single quotes',
      'Give only the key. If this is the key, put it in double quotes. Nothing was erased.',
    );
}

function refuseAmbiguousKey(documents: readonly Found[], hasChosenStreams: boolean): void {
  for (const [given, meanings] of groupBy(documents, (each) => each.given)) {
    const byStream = groupBy(meanings, ({ stream }) => stream);
    const streams = [...byStream.keys()];
    if (streams.length > 1 && !hasChosenStreams)
      throw invalidKey(
        given,
        `is the key of a document in each of ${formatList(streams)}`,
        'Name the streams that you mean with --stream.',
      );
    for (const [stream, several] of byStream) {
      if (several.length === 1) continue;
      const types = several.map(({ readings }) => readings[0]!.type).join(' and ');
      throw invalidKey(
        given,
        `is the key of several documents of ${stream}, as ${types}`,
        'Give its type, as in "42" in double quotes for a string, Long(42) for a number, or ObjectId(…).',
      );
    }
  }
}

/** Throws if any key must not be erased. `hasChosenStreams` tells whether the user has named the streams. */
export function refuseErasure(
  examinations: readonly Examination[],
  { keys, past }: EraseOptions,
  hasChosenStreams: boolean,
): void {
  if (examinations.every(({ erasable }) => erasable.length === 0)) {
    const obstacles = examinations.flatMap((each) => each.obstacles.map(formatProblem));
    throw SyncError.refused([...new Set(obstacles)].join('\n') || 'The job has no stream.');
  }
  refuseUnfitKey(examinations, keys);
  refuseLineOfTable(examinations, keys);
  const respelt = examinations.find(({ hasOtherSpelling }) => hasOtherSpelling);
  if (respelt)
    throw SyncError.refused(
      `${respelt.inspection.label} has a document under another spelling of one of these keys, such as in another case.`,
      'Give each key exactly as its document has it.',
    );

  const documents = examinations.flatMap(({ candidates, inspection }) =>
    candidates.filter(isDocument).map((each): Found => ({ ...each, stream: inspection.label })),
  );
  refuseAmbiguousKey(documents, hasChosenStreams);
  const wrong = documents.filter((each) => isInWrongState(each, past));
  if (wrong.length === 0) return;
  const subject = `${pluralize(wrong.length, 'document')} of ${formatList([...new Set(wrong.map(({ stream }) => stream))])}`;
  throw past
    ? SyncError.refused(
        `The job no longer copies ${subject}, so --past has no current state to keep: ${listKeys(wrong)}.`,
        'Leave out --past to erase all states. Nothing was erased.',
      )
    : SyncError.refused(
        `The job would copy ${subject} again: ${listKeys(wrong)}.`,
        'Delete each in the source first, or mark it as deleted by `deletes.field`. If it was anonymised in place, --past erases its earlier states. Nothing was erased.',
      );
}

/** A whole erasure needs a document that is no longer copied, and --past needs one that is. */
export function isInWrongState(candidate: Candidate, past: boolean): boolean {
  return isDocument(candidate) && (candidate.copiedKey !== undefined) !== past;
}
