// Translates streamreader and streamwriter.
import type { Draft } from '../draft.js';
import type { Entry } from '../entry.js';
import { COLUMN_TYPES, fieldNamer, type ReaderTranslator, type WriterTranslator } from './translator.js';

function translateColumn(column: Entry, name: string): Draft {
  const [value, random] = [column.at('value'), column.at('random', 'mixup')];
  const type = column.at('type').choice({ ...COLUMN_TYPES, bytes: 'bytes' });
  const format = column.at('dateFormat').given;
  if (value.value == null && !random.isGiven) column.refuse('needs a `value` or `random`');
  // As in DataX, a constant wins.
  const range = value.isGiven
    ? undefined
    : random.parsed('must be two values with a comma between them, such as "1,10"', (text) => {
        const ends = text.split(',').map((end) => end.trim());
        return ends.length === 2 ? random.as(ends) : undefined;
      });
  return column.as({
    name,
    type,
    format: type === 'timestamp' ? format : undefined,
    ...(range ? { random: range } : { value }),
  });
}

export const streamReader: ReaderTranslator = (parameter, { times: { timezone, formats }, channels }) => {
  const nameFor = fieldNamer();
  const [column, each] = [parameter.at('column').required(), parameter.at('sliceRecordCount').required()];
  const columns = column.list().map((item) => translateColumn(item, nameFor()));
  const count = channels() === 1 ? each : each.as((each.number() ?? 0) * channels());
  return {
    readers: [{ use: 'generate', count, columns: column.as(columns), timezone, formats }],
    width: columns.length,
  };
};

export const streamWriter: WriterTranslator = (parameter, { times: { timezone, writtenFormats } }) => {
  parameter.ignore('encoding', 'recordNumBeforeSleep', 'sleepTime');
  const [folder, name] = [parameter.at('path').text(), parameter.at('fileName').text()];
  const quiet = parameter.at('print').flag() === false || undefined;
  const place =
    folder && name
      ? { use: 'file', path: parameter.at('path').as(`${folder}/${name}`), mode: 'overwrite' }
      : { use: 'stdout', quiet };
  const delimiter = parameter.at('fieldDelimiter');
  const writer = {
    ...place,
    format: 'text',
    delimiter: delimiter.value ? delimiter : '\t',
    nullText: 'null',
    bytes: 'text',
    timezone,
    formats: writtenFormats,
  };
  return { writers: [writer] };
};
