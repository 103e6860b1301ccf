import pg from 'pg';
import type { Connection, Login, QueryResult } from '../dialect.js';
import type { Row, SqlType, TextRow } from '../types.js';
import { parseBytea, toSqlType } from './types.js';

/** A fetch is held in memory whole, so its size follows that of the rows so far. */
const FETCH_BYTES = 2 * 1024 * 1024;
const MOST_FETCHED = 2000;

/** Values stay the server's own text, since the driver's parsing loses digits. */
const types = { getTypeParser: (id: unknown) => (id === pg.types.builtins.BYTEA ? parseBytea : String) };

export class PostgresConnection implements Connection {
  isOpen = true;
  private readonly client: pg.Client;

  constructor({ host, port, username, password, database, tls }: Login) {
    this.client = new pg.Client({
      ...{ host, port, database },
      user: username,
      // Given an empty string instead of a function, the driver would look for a password in the environment.
      password: () => password,
      ssl: tls ?? false,
      application_name: 'tidemark',
      keepAlive: true,
      types,
    });
    this.client.on('error', () => (this.isOpen = false)).on('end', () => (this.isOpen = false));
  }

  async open(): Promise<void> {
    await this.client.connect();
  }

  async query(text: string): Promise<QueryResult> {
    const { rows, rowCount } = await this.client.query<Row>({ text, rowMode: 'array' });
    return { rows, affected: rowCount ?? 0 };
  }

  async *stream(sql: string): AsyncGenerator<Row[]> {
    await this.query(`DECLARE source NO SCROLL CURSOR FOR ${sql}`);
    for (let count = 8; ;) {
      const { rows } = await this.query(`FETCH ${count} FROM source`);
      yield rows;
      if (rows.length < count) break;
      let bytes = 1;
      for (const row of rows) for (const cell of row) bytes += cell?.length ?? 0;
      count = Math.min(4 * count, MOST_FETCHED, Math.ceil((FETCH_BYTES * count) / bytes));
    }
  }

  async names(sql: string): Promise<string[]> {
    const { fields } = await this.client.query(`SELECT * FROM (${sql}) AS source LIMIT 0`);
    return fields.map(({ name }) => name);
  }

  async types(sql: string): Promise<SqlType[]> {
    const { fields } = await this.client.query(sql);
    // The items of an array may be of a domain. A box's are not separated by commas, so such an array stays text.
    const { rows } = await this.query(
      `SELECT own.oid, own.typname, COALESCE(base.typname, item.typname), NULLIF(item.typtypmod, -1)
       FROM pg_type own
       LEFT JOIN pg_type item ON item.typarray = own.oid AND item.typdelim = ',' AND item.typname <> 'money'
       LEFT JOIN pg_type base ON base.oid = item.typbasetype
       WHERE own.oid IN (${fields.map(({ dataTypeID }) => dataTypeID).join(', ')})`,
    );
    return fields.map(({ dataTypeID, dataTypeModifier }) => {
      const [, name, item, modifier] = rows.find(([id]) => Number(id) === dataTypeID) as TextRow;
      if (!item) return toSqlType(name!, dataTypeModifier);
      return { kind: 'array', item: toSqlType(item, Number(modifier ?? dataTypeModifier)) };
    });
  }

  /** A server greets a client with the id of its process. A pooler has no one process to name, and makes up an id. */
  async isProxied(): Promise<boolean> {
    const { rows } = await this.query('SELECT pg_backend_pid()');
    return Number(rows[0]![0]) !== (this.client as unknown as { processID: number }).processID;
  }

  close(): void {
    this.isOpen = false;
    this.client.end().catch(() => undefined);
    // A server that has stopped answering would keep the process alive.
    this.client.connection.stream.destroy();
  }
}
