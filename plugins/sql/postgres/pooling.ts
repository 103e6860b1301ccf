// How a statement can run behind a pooler, which gives a session to another client after each transaction.
import { joinTokens, type SqlToken } from '../../common/sql-text/lexer.js';
import type { PooledStatement, Pooling } from '../dialect.js';
import { lexer } from './sql.js';

/** Each statement that changes a setting of the session, and how it begins when it changes it for one transaction. */
const LOCAL_FORMS: [RegExp, string][] = [
  [/^SET\s+SESSION\s+CHARACTERISTICS\s+AS\s+/i, 'SET '],
  [/^SET\s+(SESSION\s+)?default_(?=transaction_)/i, 'SET LOCAL '],
  [/^SET\s+(SESSION\s+(?!AUTHORIZATION\b))?/i, 'SET LOCAL '],
  [/^RESET\s+(TIME\s+ZONE|SESSION\s+AUTHORIZATION)$/i, 'SET LOCAL $1 DEFAULT'],
  [/^RESET\s+(.*)$/is, 'SET LOCAL $1 TO DEFAULT'],
];

// The patterns below are matched against the outline of a statement.
const ALREADY_LOCAL = /^SET (LOCAL|TRANSACTION|CONSTRAINTS) /;
const ONLY_SET_CONFIG = /^SELECT (PG_CATALOG \. )?SET_CONFIG \( \? , \? , (TRUE|FALSE) \)( WHERE .*)?$/;
const STARTS_TRANSACTION = /^(BEGIN|START TRANSACTION)\b/;
const ENDS_TRANSACTION = /^(COMMIT|END|ROLLBACK(?!.* TO )|ABORT)\b/;
const LEAVES_SESSION_STATE = [
  /^(PREPARE|LISTEN|LOAD|DISCARD|RESET ALL)\b/,
  /^DECLARE .* WITH HOLD /,
  /^CREATE (OR REPLACE )?(GLOBAL |LOCAL )?TEMP(ORARY)? (?!.*ON COMMIT DROP)/,
  /^(?!INSERT|MERGE).*(?<!INSERT|MERGE) INTO (TEMP|TEMPORARY) /,
  /^CREATE .*\bPG_TEMP \./,
  /\bPG_(TRY_)?ADVISORY_LOCK(_SHARED)? \(/,
  /\bSET_CONFIG \(.* , FALSE \)/,
];
const RUNS_OUTSIDE_TRANSACTION =
  /^(VACUUM|REINDEX|CLUSTER|(CREATE (UNIQUE )?|DROP )INDEX CONCURRENTLY|ALTER TABLE .* DETACH PARTITION .* CONCURRENTLY)\b/;
const CHANGES_NAMES_OR_RIGHTS = /\b(search_path|schema|role|(session.)?authorization)\b/i;

/** One of the statements that semicolons separate in a text. */
interface SingleStatement {
  tokens: SqlToken[];
  /** Its words in upper case, with one space between them, and with ? for each string and each quoted name. */
  outline: string;
  /** The form that lasts for one transaction, if the statement changes a setting of the session. */
  local: string | undefined;
}

function splitStatements(sql: string): SingleStatement[] {
  const groups: SqlToken[][] = [[]];
  for (const token of lexer.tokenize(sql)) {
    if (token.source === ';') groups.push([]);
    else groups.at(-1)!.push(token.kind === 'blank' ? { ...token, source: ' ' } : token);
  }
  return groups.flatMap((tokens) => {
    const words = tokens.filter(({ kind }) => kind !== 'blank');
    const outline = words.map(({ kind, source }) => (kind === 'code' ? source.toUpperCase() : '?')).join(' ');
    return outline ? { tokens, outline, local: toLocalSetting(tokens, outline) } : [];
  });
}

function toLocalSetting(tokens: SqlToken[], outline: string): string | undefined {
  if (ALREADY_LOCAL.test(outline) || outline === 'RESET ALL') return undefined;
  if (ONLY_SET_CONFIG.test(outline)) {
    const isLocalAt = tokens.findIndex(({ source }) => /^(true|false)$/i.test(source));
    return joinTokens(tokens.with(isLocalAt, { kind: 'code', source: 'true' })).trim();
  }
  const sql = joinTokens(tokens).trim();
  const form = LOCAL_FORMS.find(([start]) => start.test(sql));
  return form && sql.replace(...form);
}

function findNeeds(parts: SingleStatement[]): PooledStatement['needs'] {
  const outlines = parts.filter(({ local }) => !local).map(({ outline }) => outline);
  const count = (pattern: RegExp): number => outlines.filter((outline) => pattern.test(outline)).length;
  const spansTexts = count(STARTS_TRANSACTION) !== count(ENDS_TRANSACTION);
  // A COMMIT ends the local settings, so the statements after it would run without them.
  const commitsEarly = parts.slice(0, -1).some(({ outline }) => ENDS_TRANSACTION.test(outline));
  if (spansTexts || commitsEarly || LEAVES_SESSION_STATE.some((pattern) => count(pattern) > 0))
    return 'session';
  return count(RUNS_OUTSIDE_TRANSACTION) > 0 ? 'autocommit' : 'transaction';
}

function analyzeStatement(sql: string): PooledStatement {
  const parts = splitStatements(sql);
  const settings = parts.flatMap(({ local }) => local ?? []);
  return {
    sql:
      settings.length === 0 ? sql : parts.map(({ local, tokens }) => local ?? joinTokens(tokens)).join('; '),
    settings,
    isOnlySettings: parts.every(({ local, outline }) => local ?? ALREADY_LOCAL.test(outline)),
    changesNamesOrRights: settings.some((setting) => CHANGES_NAMES_OR_RIGHTS.test(setting)),
    needs: findNeeds(parts),
  };
}

export const pooling: Pooling = {
  analyzeStatement,
  lock: (name) => `pg_try_advisory_xact_lock(x'${name}'::int8)::int`,
};
