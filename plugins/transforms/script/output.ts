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
  return checkExport(fieldList, declared, file, ['schema']).map((field) =>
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

/** Rejects a row with a field that writers would silently leave out. */
export function checkFields(script: Script, { schema, key }: Shape, original: Raw, entries: Entry[]): void {
  if (!schema) return;
  for (const [name] of entries) {
    if (key.includes(name) || schema.some((field) => field.name === name)) continue;
    if (!readEntries(original).some(([old]) => old === name))
      throw badResult(
        script,
        name,
        'added a field that is not in the schema; list it in the export `schema`',
      );
  }
}

/**
 * Rejects a row whose key has changed although the script exports no `key`. If it does, rejects a key that is missing
 * or is in `seen`.
 */
export function checkKey(
  script: Script,
  { key }: Shape,
  original: Raw,
  entries: Entry[],
  seen: Set<string>,
): void {
  const after = new Map(entries);
  if (!script.key) {
    const before = new Map(readEntries(original));
    for (const name of key) {
      const [old, value] = [before.get(name), after.get(name)];
      if (old && value ? !isSame(old, value) : old !== value)
        throw badResult(script, name, 'changed or removed the key; if it should, export `key`');
    }
    return;
  }
  if (key.length === 0) return;
  const values = key.map((name) => {
    const value = after.get(name);
    if (!value)
      throw new RowError(name, `${script.file} gave no value for this field of its \`key\``, {
        kind: 'missing',
      });
    return value;
  });
  const identity = buildKeyText(values);
  if (seen.has(identity))
    throw new RowError(key[0]!, `${script.file} gave another document the same key`, { kind: 'duplicate' });
  seen.add(identity);
}
