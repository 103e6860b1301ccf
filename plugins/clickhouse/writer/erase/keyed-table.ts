// Finds the rows of given keys in one table. Each table encodes the keys itself, since a rebuild may have changed their type.
import type { Batch } from '../../../../src/plugin/index.js';
import { hasColumn } from '../../sql/catalog.js';
import { DELETED } from '../../sql/column-names.js';
import { identifierList, qualified } from '../../sql/quote.js';
import { EXTERNAL_TABLE, ExternalTable, keyLayout } from '../external-table.js';
import type { RowIdentity } from '../layout.js';
import { buildLayout } from '../schema/build-layout.js';
import { WITH_MASKED_ROWS } from './disk.js';
import type { Holder } from './holders.js';

export class KeyedTable {
  /** The columns that identify a row's document, as an SQL list. */
  readonly key: string;
  /** SQL for a hash of those columns. */
  readonly storedForm: string;
  /** The SQL condition for the rows that are no tombstones. */
  readonly hasValues: string;

  private constructor(
    readonly holder: Holder,
    readonly identity: RowIdentity,
    private readonly keys: ExternalTable,
  ) {
    this.key = identifierList(identity.key);
    this.storedForm = `hex(sipHash128(toString(tuple(${this.key}))))`;
    const marksDeletions = holder.role === 'history' || identity.tombstone !== null;
    this.hasValues = marksDeletions && hasColumn(holder.table, DELETED) ? `NOT ${DELETED}` : '1';
  }

  static async open(holder: Holder): Promise<KeyedTable> {
    const layout = await buildLayout(holder.table, holder.target);
    return new KeyedTable(
      holder,
      layout.identity,
      new ExternalTable(holder.target.server, keyLayout(layout)),
    );
  }

  /** For each key, the value of each expression as text. A key that does not fit its columns gets an empty list. */
  async selectForEach(keys: Batch, expressions: readonly string[]): Promise<string[][]> {
    const query = `SELECT ${expressions.join(', ')} FROM ${EXTERNAL_TABLE} FORMAT TSV`;
    const { answers } = await this.keys.query(
      keys,
      () => query,
      () => WITH_MASKED_ROWS,
    );
    const values = Array.from(keys.offsets, (): string[] => []);
    for (const { rows, reply } of answers) {
      const lines = reply.toString().split('\n');
      rows.forEach((row, index) => (values[row] = lines[index]!.split('\t')));
    }
    return values;
  }

  /** For `selectForEach`: whether one of the key's rows meets the condition. */
  hasRow(where: string): string {
    return `(${this.key}) IN (SELECT ${this.key} ${this.rowsOfKeys(where)})`;
  }

  /** For `selectForEach`: whether all of the key's rows together meet a condition on aggregates. */
  hasRowsWith(having: string): string {
    return `(${this.key}) IN (SELECT ${this.key} ${this.rowsOfKeys('1')} GROUP BY ${this.key} HAVING ${having})`;
  }

  /**
   * A condition for those rows of these keys that meet `where`, or undefined if there is none. A mutation runs in the
   * background and cannot see an external table, so the condition lists the keys.
   */
  async conditionFor(keys: Batch, where: string): Promise<string | undefined> {
    const query = `SELECT toString(groupUniqArray((${this.key}))) ${this.rowsOfKeys(where)} FORMAT RawBLOB`;
    const { answers } = await this.keys.query(
      keys,
      () => query,
      () => WITH_MASKED_ROWS,
    );
    const tests = answers
      // A key may hold bytes that are not UTF-8, so each byte outside ASCII is escaped.
      .map(({ reply }) =>
        reply.toString('latin1').replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`),
      )
      .filter((list) => list !== '' && list !== '[]')
      .map((list) => `(${this.key}) IN ${list}`);
    return tests.length > 0 ? `(${tests.join(' OR ')}) AND ${this.holder.ownRows} AND (${where})` : undefined;
  }

  private rowsOfKeys(where: string): string {
    const { table, ownRows } = this.holder;
    return `FROM ${qualified(table)} WHERE (${this.key}) IN (SELECT ${this.key} FROM ${EXTERNAL_TABLE}) AND ${ownRows} AND (${where})`;
  }
}
