// What all writers do alike for `preSql` and `postSql`. The engine decides when each statement runs.
import { type ScriptRunner, type Scripts, shortHash, SyncError } from '../../../src/plugin/index.js';
import type { StatementsOption } from '../options.js';
import type { Effect } from '../sql-text/effects.js';
import type { Lexer } from '../sql-text/lexer.js';
import { LABEL_CHANGED } from './shared-tables.js';

/** Returns what a statement does to the table of one stream. */
export type EffectFinder = (statement: string) => Effect[];

export function scriptOptions(statements: StatementsOption): Record<'preSql' | 'postSql', StatementsOption> {
  return {
    preSql: statements.describe(
      'Runs before the first write, and not again on a resume. `{table}` is the table.',
    ),
    postSql: statements.describe('Runs after the commit. `{table}` is the table.'),
  };
}

/** Replaces `{table}` in the user's statements. `table` is the name as SQL, with its quotes. */
export function buildScripts(
  { address, database }: { address: string; database: string },
  lexer: Lexer,
  table: string,
  { preSql = [], postSql = [] }: { preSql?: string[]; postSql?: string[] },
): Scripts {
  // Strings stay as they are. In ClickHouse, {table} in a string is the server's own macro.
  const fill = (statement: string): string =>
    lexer
      .tokenize(statement)
      .map(({ kind, source }) => (kind !== 'text' && /^[`"]?\{table\}[`"]?$/.test(source) ? table : source))
      .join('');
  return { scope: `${address}/${database}`, table, preSql: preSql.map(fill), postSql: postSql.map(fill) };
}

/**
 * Tells the engine what `preSql` will do to a table. `rules` names the writer's rules whose findings may be gone once
 * the table has been emptied, or once its definition has changed.
 */
export function summarizePreSql(
  preSql: readonly string[],
  findEffects: EffectFinder,
  rules: { afterEmptying?: string[]; afterRedefining?: string[] },
): Pick<ScriptRunner, 'destructiveStatement' | 'deferredRules'> {
  const { afterEmptying = [], afterRedefining = [] } = rules;
  const effects = preSql.map(findEffects);
  const firstWith = (effect: Effect): string | undefined =>
    preSql.find((_, index) => effects[index]!.includes(effect));
  const total = firstWith('empties') !== undefined;
  const statement = firstWith(total ? 'empties' : 'deletes');
  return {
    destructiveStatement: statement === undefined ? undefined : { statement, total },
    deferredRules: [
      ...(total ? [LABEL_CHANGED, ...afterEmptying] : []),
      ...(firstWith('redefines') === undefined ? [] : afterRedefining),
    ],
  };
}

/** Whether the first statement that affects the table creates it. If so, the writer must not create it before. */
export function createsTable(preSql: readonly string[], findEffects: EffectFinder): boolean {
  const first = preSql.map(findEffects).find((effects) => effects.length > 0);
  return first?.includes('creates') ?? false;
}

/**
 * Identifies a job's statement on the server, with the same id in every run. The statement of a killed run may still
 * be running there, and the next run must not start it a second time.
 */
export function statementId(job: string, database: string, statement: string, digits: number): string {
  return shortHash([job, database, statement].join('\n'), digits);
}

/** The error for a statement whose id is in use. It is transient, so the engine waits and tries again. */
export function stillRunningError(server: string, cause?: unknown): SyncError {
  return new SyncError('transient', `${server} is still running it for an earlier run.`, { cause });
}
