// Removes all of a stream's rows from the tables beside its own, after the job has come to hide more.
import type { Copies } from '../../../../src/plugin/index.js';
import { dropBuild } from '../../sql/builds.js';
import { hasColumn } from '../../sql/catalog.js';
import { VERSION } from '../../sql/column-names.js';
import { IS_CLOSED } from '../history/location.js';
import { hasRowsWhere } from '../queries.js';
import type { Target } from '../target.js';
import { deleteRowsIfAny, findDetachedParts, findMissingGrants, removeReplacedParts } from './disk.js';
import { findHolders, type Holder } from './holders.js';

const isCopy = ({ role }: Holder): boolean => role !== 'table';

/** What to tell a user who lacks these grants. */
export function grantsFix(grants: string | undefined): string | undefined {
  return grants && `The ClickHouse user may not remove them. Run: ${grants} and then run once with --full.`;
}

export function describeCopies(target: Target): Copies {
  const { server } = target;
  return {
    async hasRows() {
      for (const { table, ownRows } of (await findHolders(target)).holders.filter(isCopy))
        if (await hasRowsWhere(server, table, ownRows)) return true;
      return false;
    },
    async obstacle() {
      const { holders, unfinished } = await findHolders(target);
      const tables = holders.filter(isCopy).map(({ table }) => table);
      const grants = await findMissingGrants(server, tables, unfinished);
      if (grants) return grantsFix(grants);
      for (const { table } of holders) {
        const detached = await findDetachedParts(server, table);
        if (detached) return `${detached.message} ${detached.fix} and then run once with --full.`;
      }
      return undefined;
    },
    async remove(stop, below) {
      const { holders, unfinished } = await findHolders(target);
      if (unfinished) await dropBuild(server, unfinished);
      for (const { role, table, ownRows } of holders.filter(isCopy)) {
        const isOld = below !== undefined && hasColumn(table, VERSION) ? `${VERSION} < ${below}` : '1';
        // The history starts again, so a state that has ended goes even if it was written during the new load.
        const where = role === 'history' ? `(${IS_CLOSED} OR ${isOld})` : isOld;
        await deleteRowsIfAny(server, table, `${ownRows} AND ${where}`, stop);
        await removeReplacedParts(server, table, stop);
      }
    },
  };
}
