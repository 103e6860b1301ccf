// Translates txtfilereader and txtfilewriter.
import { readdirSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { pluralize } from '../../../plugin/helpers/text.js';
import { type Draft, oneOrMore, type Options, unlessEmpty } from '../draft.js';
import type { Entry } from '../entry.js';
import { fieldNamer, type ReaderTranslator, translateType, type WriterTranslator } from './translator.js';

const WRITE_MODES = { truncate: 'overwrite', append: 'append', nonConflict: 'create' };

function translateCompression(compress: Entry): string | undefined {
  const problem = 'must be gzip; Tidemark has no other compression';
  return compress.parsed(problem, (text) => (/^gzip$/i.test(text) ? 'gzip' : undefined));
}

/** Gives the entry unless it is empty. A space or a tab is not empty, since it may be a delimiter. */
function textOr(entry: Entry, otherwise?: string): Draft {
  return entry.exactText() ? entry : otherwise;
}

function translateColumn(column: Entry, name: string): Draft {
  const [index, value] = [column.at('index'), column.at('value')];
  const type = translateType(column, 'format');
  if (index.isGiven === (value.value != null)) column.refuse('needs one of `index` and `value`');
  return column.as({ name, ...type, ...(index.isGiven ? { index } : { value }) });
}

/** The settings of DataX's CSV library. */
function csvOptions(config: Entry): Options {
  config.ignore('safetySwitch', 'caseSensitive', 'captureRawRecord');
  const quote = config.at('textQualifier').given;
  return {
    quote: config.at('useTextQualifier').flag() === false ? false : quote,
    skipBlank: config.at('skipEmptyRecords').flag() === false ? 'none' : 'lines',
    trim: config.at('trimWhitespace').flag() ?? true,
  };
}

export const fileReader: ReaderTranslator = (parameter, { times: { timezone, formats } }) => {
  parameter.ignore('fileFormat', 'bufferSize');
  const uniqueName = fieldNamer();
  const [path, column] = [parameter.at('path').required(), parameter.at('column')];
  const isAll = column.list().length === 1 && column.list()[0]!.value === '*';
  const columns = isAll ? [] : column.list().map((each) => translateColumn(each, uniqueName()));
  const reader = {
    use: 'file',
    path: path.as(oneOrMore(path.list())),
    format: 'csv',
    header: false,
    skipLines: parameter.at('skipHeader').flag() ? 1 : undefined,
    delimiter: textOr(parameter.at('fieldDelimiter'), ','),
    encoding: parameter.at('encoding').given,
    compression: translateCompression(parameter.at('compress')),
    nullText: parameter.at('nullFormat').present,
    ...csvOptions(parameter.at('csvReaderConfig')),
    // To DataX, a blank number is a dirty row.
    emptyAsNull: false,
    columns: column.as(unlessEmpty(columns)),
    timezone,
    formats,
  };
  return { readers: [reader], width: columns.length };
};

/**
 * Warns of files that DataX wrote earlier. DataX would delete them or refuse to run, but Tidemark leaves them. A
 * program that reads the folder by prefix would then see their rows too.
 */
function warnOfOldFiles(path: Entry, name: string): void {
  const folder = path.text() ?? '';
  try {
    const { length } = (isAbsolute(folder) ? readdirSync(folder) : []).filter(
      (each) => each.startsWith(`${name}__`) && /__[\da-f]{8}(_[\da-f]{4}){3}_[\da-f]{12}/.test(each),
    );
    if (length > 0)
      path.warn(
        'old-files',
        `holds ${pluralize(length, 'file')} that DataX wrote under this name, which Tidemark leaves`,
        'Delete them once.',
      );
  } catch {
    // The writer reports a folder that cannot be used.
  }
}

export const fileWriter: WriterTranslator = (parameter, { times, isShared, hasManyTables }) => {
  const [path, name] = [parameter.at('path').required(), parameter.at('fileName').required().text() ?? ''];
  const mode = parameter.at('writeMode').required().choice(WRITE_MODES);
  if (mode !== 'append') warnOfOldFiles(path, name);
  const compression = translateCompression(parameter.at('compress'));
  const suffix = parameter.at('suffix').text() ?? '';
  // The name has DataX's prefix. A fixed id replaces DataX's random one, so that a resumed run finds the file. With a
  // single stream, the id leaves out the stream's name: a variable may change it, and `truncate` must find the last
  // run's file.
  const id = `${isShared ? '{reader}_' : ''}${hasManyTables ? '{stream}' : 'data'}${mode === 'append' ? '_{time}' : ''}`;
  const pattern = parameter.at('dateFormat', 'format').given;
  const [header, nullText] = [parameter.at('header'), parameter.at('nullFormat')];
  const writer = {
    use: 'file',
    path: path.as(`${path.text()?.replace(/\/$/, '') ?? ''}/${name}__${id}${suffix}`),
    mode,
    format: parameter.at('fileFormat').choice({ text: 'text', csv: 'csv' }) ?? 'text',
    delimiter: textOr(parameter.at('fieldDelimiter')),
    newline: textOr(parameter.at('lineDelimiter')),
    header: header.as(unlessEmpty(header.list()) ?? false),
    encoding: parameter.at('encoding').given,
    compression,
    nullText: nullText.present ?? 'null',
    bytes: 'text',
    timezone: times.timezone,
    formats: pattern ? { timestamp: pattern, date: pattern, time: pattern } : times.writtenFormats,
  };
  return { writers: [writer] };
};
