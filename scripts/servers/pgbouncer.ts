import { chownSync, existsSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import pg from 'pg';
import { freePort, LOOPBACK } from './free-port.js';
import { ServerProcess } from './server-process.js';
import { MissingServerError } from './sources.js';
import { unprivilegedUser as user } from './unprivileged-user.js';

export const NO_PGBOUNCER = 'Found no pgbouncer on PATH. Install it, as with `apt-get install pgbouncer`.';

/** Debian installs it in /usr/sbin, which is not on the PATH of ordinary users. */
export const pgbouncerPath = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']
  .map((folder) => join(folder, 'pgbouncer'))
  .find(existsSync);

export interface PgBouncerOptions {
  /** Default: transaction. */
  mode?: 'transaction' | 'session';
  /** The number of server sessions. With 1, which is the default, every client gets the same session. */
  size?: number;
}

/** Starts a real PgBouncer in front of the database that `databaseUrl` names. Its own URL names that database too. */
export async function startPgBouncer(
  databaseUrl: string,
  { mode = 'transaction', size = 1 }: PgBouncerOptions = {},
) {
  const program = pgbouncerPath;
  if (!program) throw new MissingServerError(NO_PGBOUNCER);
  const { hostname, port: serverPort, username, password } = new URL(databaseUrl);
  const login = `user=${username}${password && ` password='${decodeURIComponent(password)}'`}`;
  const port = await freePort();
  const url = Object.assign(new URL(databaseUrl), { host: `${LOOPBACK}:${port}` }).href;
  const settings = `[databases]
* = host=${hostname} port=${serverPort || 5432} ${login}
[pgbouncer]
listen_addr = ${LOOPBACK}
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = ${mode}
default_pool_size = ${size}
`;
  return ServerProcess.start({
    name: 'pgbouncer',
    url,
    user,
    prepare(folder) {
      if (user) chownSync(folder, user.uid, user.gid);
      writeFileSync(join(folder, 'pgbouncer.ini'), settings);
      return [program, 'pgbouncer.ini'];
    },
    async answers() {
      const client = new pg.Client(url);
      await client.connect();
      await client.end();
      return true;
    },
  });
}
