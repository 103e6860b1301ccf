// The ClickHouse statements that affect a table.
import { type Effect, type Grammar, matchEffects } from '../../common/sql-text/effects.js';
import { lexer } from '../sql/lexer.js';
import type { TableName } from '../sql/quote.js';

const IF = '(?:IF (?:NOT )?EXISTS |IF EMPTY )*';
const CLUSTER = String.raw`(?: ON CLUSTER \S+)?`;
const ALWAYS = 'WHERE (?:1|1 = 1|true)(?: SETTINGS .*)?$';
const EARLIER = '(?:.* , )?';

const FORMS: Grammar['forms'] = [
  [`TRUNCATE (?:TABLE )?${IF}<t>`, 'empties'],
  [`TRUNCATE (?:DATABASE|(?:ALL )?TABLES FROM) ${IF}<n>`, 'empties'],
  [`(?:DROP|DETACH|RENAME) DATABASE ${IF}<n>`, 'empties', 'redefines'],
  [`(?:DROP|DETACH) TABLE ${IF}${EARLIER}<t>`, 'empties', 'redefines'],
  ['(?:CREATE OR )?REPLACE TABLE <t>', 'empties', 'redefines'],
  [`RENAME (?:TABLE )?${EARLIER}${IF}<t> TO`, 'empties', 'redefines'],
  ['RENAME (?!DATABASE).* TO <t>', 'creates', 'redefines'],
  ['EXCHANGE TABLES (?:.* (?:AND|,) )?<t>', 'deletes', 'redefines'],
  [`CREATE (?:OR REPLACE )?TABLE ${IF}<t>`, 'creates', 'redefines'],
  ['DELETE FROM <t>', 'deletes'],
  [`DELETE FROM <t>${CLUSTER} ${ALWAYS}`, 'empties'],
  [`ALTER TABLE <t>${CLUSTER} (?:DELETE ${ALWAYS}|(?:DROP|DETACH) PARTITION ALL)`, 'empties'],
  [
    'ALTER TABLE <t> (?:.* )?(?:DELETE (?:WHERE|IN)|(?:DROP|DETACH|REPLACE) PART(?:ITION)?|TO TABLE)',
    'deletes',
  ],
  ['(?:UPDATE|INSERT INTO(?: TABLE)?) <t>', 'updates'],
  ['ALTER TABLE <t> (?:.* )?(?:UPDATE .+ =|CLEAR COLUMN)', 'updates'],
  ['ALTER TABLE <t> (?:.* )?(?:ADD|DROP|MODIFY|RENAME) COLUMN', 'redefines'],
];

const GRAMMAR: Grammar = { lexer, forms: FORMS, separator: / PARALLEL WITH /i, ignoresCase: false };

export function effectsOn(table: TableName, statement: string, defaultDatabase: string): Effect[] {
  const { name, database: namespace } = table;
  const isInDefaultNamespace = namespace === defaultDatabase;
  return matchEffects(GRAMMAR, { name, namespace, isInDefaultNamespace }, statement);
}
