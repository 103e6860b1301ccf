export { makeCertificate } from '../../scripts/servers/certificate.js';
export { CLUSTER, startClickHouseCluster } from '../../scripts/servers/clickhouse.js';
export { clickhouseSql } from '../../scripts/clickhouse-sql.js';
export { waitFor } from '../../scripts/wait-for.js';
export * as faults from './clickhouse-faults.js';
export { testFolder } from './folder.js';
export { forThisTest, scenario } from './scenario.js';
