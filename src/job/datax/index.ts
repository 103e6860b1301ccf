// The DataX dialect. A file becomes a native job's data here, so nothing else knows DataX's names.
import type { Finding } from '../../plugin/errors.js';
import { isObject, type Json, type JsonObject } from '../../plugin/helpers/json.js';
import { isSecretName } from '../../plugin/helpers/secret-names.js';
import { mistakeText } from '../issues.js';
import type { Path } from '../json-tree.js';
import type { Mistake, SourceFile } from '../source-file.js';
import type { Variables } from '../variables.js';
import { finished, type Options, originOf, type Scalar } from './draft.js';
import { Entry, type Remark } from './entry.js';
import { nativeJob } from './job.js';
import { LenientJson, lineOf, type Lines } from './lenient-json.js';
import { hasPlaceholder, NEEDS_VALUE } from './placeholders.js';
import { References, type Use } from './references.js';
import { impliedRisks } from './setting.js';

export interface Translation extends SourceFile {
  /** The variables that had to give way to their values. */
  fixed: string[];
}

function translate(data: Json, remarks: Remark[]): Options {
  const root = new Entry(data, [], remarks);
  const draft = nativeJob(root);
  root.reportUnknownKeys();
  return draft;
}

/**
 * A variable's value may shape the job, as a range of tables does, so the values are what is translated. A second
 * translation, of placeholders, shows where a variable gives the same result, and there it is put back.
 */
function withVariables(
  draft: Options,
  marked: Json,
  references: References,
  remarks: Remark[],
): { data: JsonObject; kept: Set<Use> } {
  const idOf = (job: Options, path: Path, text: string): string =>
    JSON.stringify([originOf(job, path), text]);
  const symbolic = translate(marked, []);
  const templates = new Map<string, string>();
  finished(symbolic, (value, path) => {
    if (typeof value === 'string' && hasPlaceholder(value))
      templates.set(idOf(symbolic, path, references.filled(value)), value);
    return value;
  });

  const kept = new Set<Use>();
  const data = finished(draft, (value: Scalar, path) => {
    const key = originOf(draft, path);
    // A native job has no variables in its keys.
    if (hasPlaceholder(path.join()))
      remarks.push({ key: key.filter((part) => !hasPlaceholder(String(part))), message: NEEDS_VALUE });
    const text = templates.get(idOf(draft, path, String(value))) ?? value;
    if (typeof text !== 'string') return text;
    const stay = references.usesIn(text);
    for (const use of stay) kept.add(use);
    const leaks = references
      .usesAt(key)
      .some(
        ({ name, value: secret }) =>
          secret &&
          (path.at(-1) === 'password' ? stay.length === 0 : isSecretName(name) && text.includes(secret)),
      );
    if (leaks)
      remarks.push({
        key,
        message:
          'takes a secret from a variable that cannot stay one; give the password a key and a variable of its own',
      });
    return references.template(text);
  });
  return { data, kept };
}

/** With a selection that matches nothing, preSql would empty the table and put nothing back. */
function unsetRemarks({ unset }: References, data: JsonObject): Remark[] {
  const hasPreSql = /"(preSql|clear)":/.test(JSON.stringify(data));
  return unset.map(({ key, name }) => {
    const message = `names the variable ${name}, which is unset or blank`;
    const selects = key.some((part) => part === 'where' || part === 'querySql' || part === 'query');
    return selects && hasPreSql
      ? { key, message: `${message}, so preSql could delete rows that nothing replaces; pass -p ${name}=…` }
      : {
          key,
          message: `${message}, so it stays as text`,
          warning: { rule: 'datax-unset-variable', fix: `Pass -p ${name}=….` },
        };
  });
}

/** Puts the remarks in the order of their lines, and separates errors from warnings. */
function sortRemarks(
  remarks: Remark[],
  lines: Lines,
  path: string,
): Pick<SourceFile, 'mistakes' | 'findings'> {
  const mistakes: Mistake[] = [];
  const findings = new Map<string, Finding>();
  const placed = remarks.map((each) => ({ ...each, line: lineOf(lines, each.key) }));
  for (const { warning, ...mistake } of placed.sort((a, b) => a.line - b.line)) {
    // The id has no indexes, so a list gets one warning for all its items.
    const id = JSON.stringify([mistake.key.filter((part) => typeof part !== 'number'), mistake.message]);
    if (!warning) mistakes.push(mistake);
    else if (!findings.has(id))
      findings.set(id, { level: 'warning', ...warning, message: mistakeText(path, mistake) });
  }
  return { mistakes, findings: [...findings.values()] };
}

/**
 * Undefined if the text is no DataX job. Only a syntax error is thrown. With `defers`, an unset `${NAME}` stays a
 * variable, where for a run it stays text.
 */
export function translateDatax(
  text: string,
  path: string,
  parameters: Variables,
  { defers = false } = {},
): Translation | undefined {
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
  const marked = references.marked(parsed) as JsonObject;
  const draft = translate(
    finished(marked, (value) => (typeof value === 'string' ? references.filled(value) : value)),
    remarks,
  );
  const { data, kept } = withVariables(draft, marked, references, remarks);

  const replaced = references.uses.filter((use) => use.value !== undefined && !kept.has(use));
  return {
    path,
    data,
    settingsKey: 'job.setting',
    impliedRisks: impliedRisks(new Entry(parsed, [], []).at('job').at('setting')),
    ...sortRemarks([...remarks, ...unsetRemarks(references, data)], json.lines, path),
    fixed: [...new Set(replaced.map(({ name }) => name))],
    locate(native) {
      const key = originOf(draft, native);
      return { line: lineOf(json.lines, key), depth: depthIn(data, native), key };
    },
  };
}

function depthIn(data: Json | undefined, [first, ...rest]: Path): number {
  const part =
    typeof data === 'object' && first !== undefined
      ? (data as JsonObject | null)?.[String(first)]
      : undefined;
  return part === undefined ? 0 : 1 + depthIn(part, rest);
}
