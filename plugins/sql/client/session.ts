// Decides which settings are made once for a connection, and which are made again in each transaction.
import { SyncError } from '../../../src/plugin/index.js';
import type { Role } from '../../common/connection/errors.js';
import type { TimeOptions } from '../../common/time/times.js';
import { WallClock } from '../../common/time/wall-clock.js';
import type { Dialect } from '../dialect.js';

export type SessionOptions = TimeOptions & { session?: string[]; pooling?: SettingScope };

/** How long settings should last. Only the user's `preSql` and `postSql` ask for a whole session. */
export type SettingScope = 'transaction' | 'session';

export interface SessionSetup {
  /** Each new connection runs these. They change the session, so they must never go through a pooler. */
  onConnect: string[];
  /** This text starts each transaction. */
  begin: string;
}

export function sessionSetup(
  dialect: Dialect,
  role: Role,
  { session = [], timezone }: SessionOptions,
  scope: SettingScope,
): SessionSetup {
  const { pooling } = dialect;
  const begin = dialect.begin[role];
  const zone = dialect.atOffset?.(new WallClock(timezone).standardOffset) ?? [];
  const own = [dialect.settings[role], zone].flat();
  if (!pooling || scope === 'session') return { onConnect: [...session, ...own], begin };

  const isOnlySettings = session.every((sql) => pooling.analyzeStatement(sql).isOnlySettings);
  const local = [...(isOnlySettings ? session : []), ...own].map((sql) => pooling.analyzeStatement(sql).sql);
  // The statements are joined so that they take only one round trip.
  return { onConnect: isOnlySettings ? [] : session, begin: [begin, ...local].join(';\n') };
}

/** The error for SQL of the user that would leave something behind for the pooler's other clients. */
export function poolerRefusal(problem: string, server: string, advice: string): SyncError {
  return SyncError.refused(
    `${problem}, but ${server} is behind a pooler, which shares its sessions with other clients.`,
    `${advice}, or connect to the server directly. If the pooler keeps one session for each client, add \`pooling: session\`.`,
  );
}
