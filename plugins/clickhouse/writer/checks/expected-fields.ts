// Lists the fields that fill a table's columns, each with the advice to give if the documents have it under another name.
import { type ExpectedField, quoteForJob } from '../../../../src/plugin/index.js';
import type { Column, Table } from '../../sql/catalog.js';
import { tryParseType } from '../../sql/types.js';
import { isCollection } from '../encode/values/containers.js';
import type { Target } from '../target.js';

/** Whether the value that the column gets for a missing field looks like a real one. */
function makesUpValues({ type, defaultKind }: Column): boolean {
  const parsed = tryParseType(type);
  return !defaultKind && parsed !== undefined && parsed.kind !== 'nullable' && !isCollection(parsed);
}

export function expectedFields(table: Table, target: Target): ExpectedField[] {
  const { declared, options } = target;
  const option = target.isListed ? 'columns' : 'overrides';
  const columns = target.fieldColumns(table);
  const fieldOf = (column: Column): string => target.pathsOf(column).at(-1)!.join('.');
  const isMapped = (field: string): boolean =>
    columns.some((column) => `${field}.`.startsWith(`${fieldOf(column)}.`));

  const expected = (column: Column): ExpectedField[] => {
    const { name, metadata, defaultKind } = column;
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
    if (metadata) return [];
    // A column such as `id UUID DEFAULT generateUUIDv4()` is not meant for the key of the documents.
    const isOwnKey = (other: string): boolean => defaultKind !== '' && target.stream.key.includes(other);
    const fixFor = (other: string): string | undefined =>
      isMapped(other) || isOwnKey(other)
        ? undefined
        : `Add \`${option}: { ${quoteForJob(name)}: { from: ${quoteForJob(other)} } }\` to the writer.`;
    return [{ field, fixFor }];
  };
  return options.byPosition ? [] : columns.flatMap(expected);
}
