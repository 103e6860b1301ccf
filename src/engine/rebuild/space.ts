import type { Finding } from '../../plugin/errors.js';
import { formatNumber } from '../../plugin/helpers/text.js';
import type { DiskSpace } from '../../plugin/tables/rebuild.js';

const mebibytes = (bytes: number): string => `${formatNumber(Math.ceil(bytes / 2 ** 20))} MiB`;

/** All new tables are filled before the first old one is dropped, so their needs on one disk add up. */
export function checkSpace(tables: readonly DiskSpace[]): Finding[] {
  const disks = new Map<string, DiskSpace>();
  for (const each of tables)
    disks.set(each.disk, { ...each, needed: each.needed + (disks.get(each.disk)?.needed ?? 0) });
  return [...disks.values()]
    .filter(({ needed, free }) => needed > free)
    .map(({ disk, needed, free }) => ({
      level: 'fatal',
      rule: 'rebuild-space',
      message: `The rebuild needs ${mebibytes(needed)} on the disk ${disk}, which has ${mebibytes(free)} free.`,
      fix: `Free ${mebibytes(needed - free)} more${tables.length > 1 ? ', or rebuild fewer tables with --stream' : ''}.`,
    }));
}
