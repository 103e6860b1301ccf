// The MySQL and PostgreSQL statements that affect a table.
import { type Effect, matchEffects, type Grammar } from '../../common/sql-text/effects.js';
import type { Lexer } from '../../common/sql-text/lexer.js';

const ANY = '(?:.* )?';
const LISTED = `(?:${ANY}, )?(?:ONLY )?<t>`;
const DELETE = 'DELETE (?:(?:LOW_PRIORITY|QUICK|IGNORE) )*';

const FORMS: Grammar['forms'] = [
  [`TRUNCATE (?:TABLE )?${LISTED}`, 'empties'],
  [`DROP TABLES? (?:IF EXISTS )?${LISTED}`, 'empties', 'redefines'],
  [`DROP (?:SCHEMA|DATABASE) (?:IF EXISTS )?(?:${ANY}, )?<n>`, 'empties', 'redefines'],
  [`RENAME TABLES? ${LISTED} TO`, 'deletes', 'redefines'],
  [`ALTER TABLE (?:IF EXISTS )?<t> RENAME (?:TO|AS)`, 'empties'],
  [`(?:RENAME|ALTER) TABLES? ${ANY}TO <t>`, 'creates', 'redefines'],
  ['CREATE (?:UNLOGGED )?TABLE (?:IF NOT EXISTS )?<t>', 'creates', 'redefines'],
  [`(?:WITH ${ANY})?${DELETE}(?:\\S+ )?FROM (?:ONLY )?<t>`, 'deletes'],
  [`${DELETE}FROM <t>(?: WHERE (?:1|1 = 1|true))?$`, 'empties'],
  [`ALTER TABLE <t> ${ANY}(?:DROP|TRUNCATE|EXCHANGE|DETACH) PARTITION`, 'deletes'],
  ['ALTER TABLE (?:IF EXISTS )?(?:ONLY )?<t>', 'redefines'],
  [`CREATE UNIQUE INDEX ${ANY}ON <t>`, 'redefines'],
];

/** `schema` is empty if it is not known. */
export function effectsOn(
  { schema, name }: { schema: string; name: string },
  statement: string,
  lexer: Lexer,
): Effect[] {
  const grammar = { lexer, forms: FORMS, separator: / ?; ?/, ignoresCase: true };
  return matchEffects(grammar, { name, namespace: schema, isInDefaultNamespace: true }, statement);
}
