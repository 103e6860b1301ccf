// Translates streamreader and streamwriter.
import type { Draft } from '../draft.js';
import type { Entry } from '../entry.js';
import { fieldNamer, type ReaderTranslator, translateType, type WriterTranslator } from './translator.js';

function parseRange(text: string): string[] | undefined {
  const ends = text.split(',').map((end) => end.trim());
  return ends.length === 2 ? ends : undefined;
}

function translateColumn(column: Entry, name: string): Draft {
  const [value, random] = [column.at('value'), column.at('random', 'mixup')];
  const type = translateType(column, 'dateFormat', { bytes: 'bytes' });
  if (!value.present && !random.isGiven) column.refuse('needs a `value` or `random`');
  const problem = 'must be two values with a comma between them, such as "1,10"';
  // As in DataX, a constant wins.
  const range = value.isGiven ? undefined : random.parsed(problem, parseRange);
  return column.as({ name, ...type, ...(range ? { random: random.as(range) } : { value }) });
}

export const streamReader: ReaderTranslator = (parameter, { times: { timezone, formats }, channels }) => {
  const uniqueName = fieldNamer();
  const [column, each] = [parameter.at('column').required(), parameter.at('sliceRecordCount').required()];
  const columns = column.list().map((item) => translateColumn(item, uniqueName()));
  const count = channels() === 1 ? each : each.as((each.number() ?? 0) * channels());
  const reader = { use: 'generate', count, columns: column.as(columns), timezone, formats };
  return { readers: [reader], width: columns.length };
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
  const text = {
    format: 'text',
    delimiter: delimiter.value ? delimiter : '\t',
    nullText: 'null',
    bytes: 'text',
  };
  return { writers: [{ ...place, ...text, timezone, formats: writtenFormats }] };
};
