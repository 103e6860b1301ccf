// Runs the ClickHouse engine of the chdb package as `clickhouse local`, with this process's arguments.
// The call blocks for as long as its query runs, hence the process of its own.
import { libchdbPath } from 'chdb/libchdb';
import ffi from 'ffi-rs';

const { DataType } = ffi;
const argv = ['clickhouse', ...process.argv.slice(2)];

ffi.open({ library: 'chdb', path: libchdbPath() });
const call = (funcName, retType, paramsType, paramsValue) =>
  ffi.load({ library: 'chdb', funcName, retType, paramsType, paramsValue });

const result = call(
  'chdb_query_cmdline',
  DataType.External,
  [DataType.I32, DataType.StringArray],
  [argv.length, argv],
);

// The query that serves never ends, so getting here is a failure.
console.error(call('chdb_result_error', DataType.String, [DataType.External], [result]));
process.exit(1);
