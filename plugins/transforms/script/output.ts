// The shape that a script declares for its output, and the checks that each result fits it.
import { type Field, RowError, type Shape } from '../../../src/plugin/index.js';
import { buildKeyText } from '../bson/identity.js';
import { type Entry, isSame, type Raw, readEntries } from '../bson/raw.js';
import { fieldAt } from '../shapes.js';
import { checkExport, fieldList, type Script } from './module.js';

function outputSchema({ schema, file }: Script, input: Shape): Field[] | undefined {
  if (schema === undefined)
    return input.schema?.map((field) =>
      input.key.includes(field.name) ? field : { ...field, required: false },
    );
  const declared = typeof schema === 'function' ? schema(structuredClone(input.schema)) : schema;
  if (declared == null) return undefined;
  return checkExport(fieldList, declared, file, 'schema').map((field) =>
    typeof field === 'string'
      ? { type: 'any', ...fieldAt(input, field), name: field, required: false }
      : field,
  );
}

export function outputShape(script: Script, input: Shape): Shape {
  const schema = outputSchema(script, input);
  if (script.key) return { key: script.key, keyIsDerived: true, schema };
  return { key: input.key, keyTypes: input.keyTypes, keyIsDerived: input.keyIsDerived, schema };
}

/** The error for a wrong result of the script. `problem` continues a sentence that starts with the script's file. */
export function badResult({ file }: Script, field: string | null, problem: string): RowError {
  return new RowError(field, `${file} ${problem}`, { kind: 'bad-result' });
}

/**
 * Rejects a row with a new field that writers would silently leave out. Also rejects a row whose key has changed,
 * unless the script exports `key`.
 */
export function checkFields(script: Script, { schema, key }: Shape, original: Raw, entries: Entry[]): void {
  const before = new Map(readEntries(original));
  const after = new Map(entries);
  const isKnown = (name: string): boolean =>
    before.has(name) || key.includes(name) || schema!.some((field) => field.name === name);
  const added = schema && [...after.keys()].find((name) => !isKnown(name));
  if (added !== undefined)
    throw badResult(script, added, 'added a field that is not in the schema; list it in the export `schema`');
  for (const name of script.key ? [] : key) {
    const [old, value] = [before.get(name), after.get(name)];
    if (old && value ? !isSame(old, value) : old !== value)
      throw badResult(script, name, 'changed or removed the key; if it should, export `key`');
  }
}

/** For a script that exports `key`: rejects a row whose key is missing or is in `seen`, and adds the key to `seen`. */
export function checkNewKey({ file, key = [] }: Script, entries: Entry[], seen: Set<string>): void {
  if (key.length === 0) return;
  const fields = new Map(entries);
  const missing = key.find((name) => !fields.has(name));
  if (missing !== undefined)
    throw new RowError(missing, `${file} gave no value for this field of its \`key\``, { kind: 'missing' });
  const text = buildKeyText(key.map((name) => fields.get(name)!));
  if (seen.has(text))
    throw new RowError(key[0]!, `${file} gave another document the same key`, { kind: 'duplicate' });
  seen.add(text);
}
