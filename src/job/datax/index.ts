// The DataX dialect. It translates a DataX file into the data of a native job, so no other code knows DataX's names.
import type { Finding } from '../../plugin/errors.js';
import { isObject, type Json, type JsonObject } from '../../plugin/helpers/json.js';
import { isSecretName } from '../../plugin/helpers/secret-names.js';
import { formatMistake } from '../issues.js';
import { mapTexts, type Path } from '../json-tree.js';
import type { Mistake, SourceFile } from '../source-file.js';
import { secretFilesIn, type Variables } from '../variables.js';
import { findOrigin, type Options, resolveDraft } from './draft.js';
import { Entry, type Remark } from './entry.js';
import { translateJob } from './job.js';
import { findLine, LenientJson, type Lines } from './lenient-json.js';
import { hasPlaceholder, NEEDS_VALUE } from './placeholders.js';
import { References, type VariableUse } from './references.js';
import { impliedRisks } from './setting.js';

const LEAKS_SECRET =
  'takes a secret from a variable that cannot stay one; give the password a key and a variable of its own';

const NEEDS_TEXT =
  'must be known to translate the job, so it cannot come from a ${file:…}; use a variable, or a native job';

function translate(data: Json, remarks: Remark[]): Options {
  const root = new Entry(data, [], remarks);
  const draft = translateJob(root);
  root.reportUnknownKeys();
  return draft;
}

/**
 * Puts variables back into a translated job. `draft` was translated with their values, because a value may change the
 * job's structure, as a range of tables does. So the file is translated again with placeholders, and a variable is put
 * back wherever both translations agree.
 */
function restoreVariables(
  draft: Options,
  marked: Json,
  references: References,
  remarks: Remark[],
): { data: JsonObject; kept: Set<VariableUse> } {
  const valueId = (job: Options, path: Path, text: string): string =>
    JSON.stringify([findOrigin(job, path), text]);
  const symbolic = translate(marked, []);
  const templates = new Map<string, string>();
  resolveDraft(symbolic, (value, path) => {
    if (typeof value === 'string' && hasPlaceholder(value))
      templates.set(valueId(symbolic, path, references.filled(value)), value);
    return value;
  });

  const kept = new Set<VariableUse>();
  const data = resolveDraft(draft, (value, path) => {
    const key = findOrigin(draft, path);
    // A native job has no variables in its keys.
    if (hasPlaceholder(path.join()))
      remarks.push({ key: key.filter((part) => !hasPlaceholder(String(part))), message: NEEDS_VALUE });
    const text = templates.get(valueId(draft, path, String(value))) ?? value;
    if (typeof text !== 'string') return text;
    const stay = references.usesIn(text);
    for (const use of stay) kept.add(use);
    const isLeaked = ({ name, value: secret }: VariableUse): boolean => {
      if (!secret) return false;
      return path.at(-1) === 'password' ? stay.length === 0 : isSecretName(name) && text.includes(secret);
    };
    if (references.usesAt(key).some(isLeaked)) remarks.push({ key, message: LEAKS_SECRET });
    return references.template(text);
  });
  return { data, kept };
}

/**
 * Warns of each unset variable. In a query of a job with preSql it is an error: the query might match nothing, and
 * preSql would empty the table.
 */
function unsetRemarks({ unset }: References, data: JsonObject): Remark[] {
  const hasPreSql = /"(preSql|clear)":/.test(JSON.stringify(data));
  return unset.map(({ key, name }) => {
    const message = `names the variable ${name}, which is unset or blank`;
    const selects = key.some((part) => part === 'where' || part === 'querySql' || part === 'query');
    const pass = `-p ${name}=…`;
    if (selects && hasPreSql)
      return { key, message: `${message}, so preSql could delete rows that nothing replaces; pass ${pass}` };
    const warning = { rule: 'datax-unset-variable', fix: `Pass ${pass}.` };
    return { key, message: `${message}, so it stays as text`, warning };
  });
}

/** Corrects the advice to pass a value with -p, where the value that is missing is that of a secret file. */
function explainFiles(remarks: Remark[], references: References): Remark[] {
  const hasFile = (key: Path): boolean =>
    references.usesAt(key).some(({ reference }) => secretFilesIn(reference).length > 0);
  return remarks.map((each) =>
    each.message === NEEDS_VALUE && hasFile(each.key) ? { ...each, message: NEEDS_TEXT } : each,
  );
}

/** Puts the remarks in the order of their lines, and separates errors from warnings. */
function sortRemarks(remarks: Remark[], lines: Lines, path: string): Partial<SourceFile> {
  const mistakes: Mistake[] = [];
  const findings = new Map<string, Finding>();
  const placed = remarks.map((each) => ({ ...each, line: findLine(lines, each.key) }));
  for (const { warning, ...mistake } of placed.sort((a, b) => a.line - b.line)) {
    // The id has no indexes, so a list gets one warning for all its items.
    const id = JSON.stringify([mistake.key.filter((part) => typeof part !== 'number'), mistake.message]);
    if (!warning) mistakes.push(mistake);
    else if (!findings.has(id))
      findings.set(id, { level: 'warning', ...warning, message: formatMistake(path, mistake) });
  }
  return { mistakes, findings: [...findings.values()] };
}

/**
 * Translates a DataX job, or gives undefined if the text is not one. It throws only syntax errors, and returns the
 * others as `mistakes`. An unset `${NAME}` stays plain text, as in DataX. With `defers` it stays a variable.
 */
export function translateDatax(
  text: string,
  path: string,
  parameters: Variables,
  { defers = false } = {},
): SourceFile | undefined {
  const references = new References(parameters, defers);
  const json = new LenientJson(text, path, references);
  let parsed: Json;
  try {
    parsed = json.parse();
  } catch (error) {
    if (json.lines.parts.has('job')) throw error;
    return undefined;
  }
  if (!isObject(parsed) || !Object.hasOwn(parsed, 'job')) return undefined;

  const remarks: Remark[] = json.repeated.map((key) => ({
    key,
    message: 'is given twice, and the last one counts',
    warning: { rule: 'datax-repeated-key', fix: 'Remove one of the two.' },
  }));
  const marked = references.marked(parsed);
  const filled = mapTexts(marked, (value) => references.filled(value));
  const draft = translate(filled, remarks);
  const { data, kept } = restoreVariables(draft, marked, references, remarks);

  const replaced = references.uses.filter((use) => use.value !== undefined && !kept.has(use));
  return {
    path,
    data,
    settingsKey: 'job.setting',
    impliedRisks: impliedRisks(new Entry(parsed, [], []).at('job').at('setting')),
    ...sortRemarks(
      [...explainFiles(remarks, references), ...unsetRemarks(references, data)],
      json.lines,
      path,
    ),
    fixed: [...new Set(replaced.map(({ name }) => name))],
    locate(native) {
      const key = findOrigin(draft, native);
      return { line: findLine(json.lines, key), depth: depthIn(data, native), key };
    },
  };
}

/** Counts how many parts of a path exist in `data`. */
function depthIn(data: Json | undefined, [first, ...rest]: Path): number {
  if (first === undefined || typeof data !== 'object' || data === null) return 0;
  const part = (data as JsonObject)[String(first)];
  return part === undefined ? 0 : 1 + depthIn(part, rest);
}
