// Translates mongodbreader and mongodbwriter.
import type { Draft, Options } from '../draft.js';
import type { Entry } from '../entry.js';
import {
  fieldNamer,
  type ReaderTranslator,
  type SelectedField,
  type WriterTranslator,
} from './translator.js';

const TYPES = {
  string: 'string',
  int: 'int32',
  integer: 'int32',
  long: 'int64',
  double: 'double',
  decimal: 'decimal',
  date: 'timestamp',
  bool: 'boolean',
  boolean: 'boolean',
  bytes: 'bytes',
  objectid: 'objectId',
  json: 'json',
};

function translateServer(parameter: Entry): Options {
  const address = parameter.at('address').required();
  const database = parameter.at('dbName', 'database').required();
  const username = parameter.at('userName', 'username');
  const password = parameter.at('userPassword', 'password');
  const authSource = parameter.at('authDb').text() ?? database.text() ?? '';
  const logsIn = username.isGiven && password.isGiven;
  const hosts = address
    .texts()
    .map(({ text }) => text)
    .join(',');
  const url = hosts.includes('://')
    ? hosts
    : `mongodb://${hosts}/${logsIn ? `?authSource=${authSource}` : ''}`;
  return {
    use: 'mongodb',
    url: address.as(url),
    ...(logsIn && { username, password }),
    database,
    collection: parameter.at('collectionName').required(),
  };
}

/** Wraps long integers in `NumberLong('…')`. Shell syntax would read them as doubles, and lose digits. */
function translateFilter(query: Entry): Draft {
  if (typeof query.value !== 'string' || !query.isGiven) return query.given;
  const longs =
    /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?:Number)?Long\(\s*(-?\d+)\s*\)|(?<![\w.])(-?\d{16,})(?![\w.])/g;
  const filter = query.value.replace(longs, (whole, called?: string, bare?: string) =>
    (called ?? bare) ? `NumberLong('${called ?? bare!}')` : whole,
  );
  return query.as(filter);
}

/** Gives the text that joins an array's items. As in DataX, only the type `array` in lower case joins them. */
function translateJoin(column: Entry): Draft {
  const splitter = column.at('splitter');
  const hasSplitter = Boolean(splitter.exactText());
  const joins = /^(document\.)?array$/.test(column.at('type').text() ?? '');
  if (joins && hasSplitter) return splitter;
  if (joins) splitter.refuse('is missing, and the type array needs one');
  else if (hasSplitter)
    splitter.warn(
      'splitter',
      'is ignored, as in DataX, since the type is not `array`',
      'To join the items, write the type in lower case.',
    );
  return undefined;
}

export const mongodbReader: ReaderTranslator = (parameter) => {
  const uniqueName = fieldNamer();
  const columns = parameter.at('column').required().list();
  const selectedFields = columns.map((column): SelectedField => {
    const isName = typeof column.value === 'string';
    const from = isName ? column : column.at('name').required();
    if (from.text() === '*') from.refuse('must name a field, since documents have no order of columns');
    const name = uniqueName(from.text()?.replaceAll('.', '_'));
    return { name, from, join: isName ? undefined : translateJoin(column) };
  });
  const reader = { ...translateServer(parameter), filter: translateFilter(parameter.at('query')) };
  return { readers: [reader], selectedFields, width: selectedFields.length };
};

function translateField(column: Entry): Draft {
  if (typeof column.value === 'string') return column;
  const type = column.at('type').choice({ ...TYPES, array: 'array' });
  const [splitter, items] = [column.at('splitter'), column.at('itemtype', 'itemType').choice(TYPES)];
  // DataX takes the splitter as a regular expression. A single character is taken literally here, because a lone | or .
  // would split at every character.
  const split = /^(?=.{2}).*[\\^$.*+?()[\]{}|]/s.test(splitter.exactText() ?? '')
    ? splitter.as({ regex: splitter })
    : splitter;
  return column.as({ name: column.at('name').required(), type, ...(type === 'array' && { split, items }) });
}

function translatePreSql(preSql: Entry): Draft {
  const [json, item] = [preSql.at('json'), preSql.at('item')];
  const conditions = item.list().map((each) => {
    const [operator, value] = [each.at('condition').text(), each.at('value')];
    // Without a value the filter would be empty, and remove everything.
    if (value.value === undefined) value.required();
    const name = each.at('name').required().text() ?? '';
    return { [name]: operator === undefined ? value : { [operator]: value } };
  });
  const type = preSql.at('type').choice({ drop: 'drop', remove: 'remove' });
  if (type !== 'remove') return type;
  if (json.isGiven) return translateFilter(json);
  if (conditions.length === 0) preSql.refuse('needs `json` or `item`, to say what to remove');
  return item.as(conditions.length === 1 ? conditions[0] : { $and: conditions });
}

export const mongodbWriter: WriterTranslator = (parameter, { times: { timezone, formats } }) => {
  const column = parameter.at('column').required();
  const mode = parameter.at('writeMode');
  const upsertInfo = parameter.at('upsertInfo');
  parameter.ignore('batchSize');
  upsertInfo.given?.warn(
    'upsert-info',
    'is ignored, as in DataX',
    'To upsert, write "writeMode": { "isReplace": "true", "replaceKey": "FIELD" }.',
  );
  const isPlain = mode.value === 'insert';
  const key = isPlain ? undefined : mode.at('replaceKey');
  const replaces = !isPlain && mode.at('isReplace').flag();
  const writer = {
    ...translateServer(parameter),
    mode: replaces ? 'upsert' : 'insert',
    key: replaces ? key?.required() : undefined,
    fields: column.as(column.list().map(translateField)),
    byPosition: true,
    clear: translatePreSql(parameter.at('preSql')),
    onLoss: ['truncate', 'round'],
    emptyAsNull: true,
    timezone,
    formats,
  };
  const names = column
    .list()
    .map((each) => (typeof each.value === 'string' ? each : each.at('name')).text() ?? '');
  return { writers: [writer], columns: names.length > 0 ? { entry: column, names } : undefined };
};
