// The fields that a table's columns are filled from, with the advice for a field that has another name.
import { type ExpectedField, quoteForJob } from '../../../../src/plugin/index.js';
import { parseType, typeProblem } from '../../sql/types.js';
import { isCollection } from '../encode/values/containers.js';
import { fieldColumnsOf } from '../schema/build-layout.js';
import type { Column, Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';

function fromAdvice(column: string, field: string, option: 'columns' | 'overrides'): string {
  return `Add \`${option}: { ${quoteForJob(column)}: { from: ${quoteForJob(field)} } }\` to the writer.`;
}

/** Whether the value that the column gets for a missing field looks like a real one. */
function makesUpValues({ type, defaultKind }: Column): boolean {
  if (defaultKind || typeProblem(type)) return false;
  const parsed = parseType(type);
  return parsed.kind !== 'nullable' && !isCollection(parsed);
}

export function expectedFieldsOf(table: Table, target: Target): ExpectedField[] {
  const { declared, options } = target;
  const option = target.isListed ? 'columns' : 'overrides';
  const columns = fieldColumnsOf(table, target);
  const fieldOf = (column: Column): string => target.pathsOf(column).at(-1)!.join('.');
  const hasColumn = (field: string): boolean =>
    columns.some((column) => `${field}.`.startsWith(`${fieldOf(column)}.`));

  const expected = (column: Column): ExpectedField[] => {
    const { name, metadata: note, defaultKind } = column;
    const field = fieldOf(column);
    const declaration = declared.get(name);
    if (declaration) {
      const fixFor = (other: string): string => {
        const type = declaration.type ? `, type: ${JSON.stringify(declaration.type)}` : '';
        return `In \`${option}\`, write \`${quoteForJob(name)}: { from: ${quoteForJob(other)}${type} }\`.`;
      };
      const advice = `Name the field of the column ${name} with \`from\`, or make that column Nullable.`;
      return [{ field, fixFor, fixIfAbsent: makesUpValues(column) ? advice : undefined }];
    }
    const [outer] = name.split('.', 1);
    if (declared.has(outer!))
      return [{ field, fixFor: (other) => `In \`${option}\`, correct ${outer!} so that it takes ${other}.` }];
    // Tidemark has named such a column after its field.
    if (note) return [];
    // A column such as `id UUID DEFAULT generateUUIDv4()` is not meant for the key of the documents.
    const isOwnKey = (other: string): boolean => defaultKind !== '' && target.stream.key.includes(other);
    const fixFor = (other: string): string | undefined =>
      hasColumn(other) || isOwnKey(other) ? undefined : fromAdvice(name, other, option);
    return [{ field, fixFor }];
  };
  return options.byPosition ? [] : columns.flatMap(expected);
}
