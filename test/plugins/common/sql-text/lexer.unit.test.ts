import { expect, test } from 'vitest';
import { flattenList, splitList } from '../../../../plugins/clickhouse/sql/expression.js';
import { lexer as clickhouse } from '../../../../plugins/clickhouse/sql/lexer.js';
import { joinTokens } from '../../../../plugins/common/sql-text/lexer.js';
import { dialect as mysql } from '../../../../plugins/sql/mysql/dialect.js';
import { dialect as postgres } from '../../../../plugins/sql/postgres/dialect.js';

const LEXERS = Object.entries({ clickhouse, mysql: mysql.lexer, postgres: postgres.lexer });

test.each(LEXERS)('%s keeps every character, even of unfinished SQL', (_, lexer) => {
  for (const sql of ["SELECT 'open", '/* open', 'größe 🌊\r\n"', ''])
    expect(joinTokens(lexer.tokenize(sql))).toBe(sql);
});

test.each(LEXERS)('%s tells the semicolon between two statements from all others', (_, lexer) => {
  expect(lexer.hasSeveralStatements('SELECT 1; SELECT 2')).toBe(true);
  expect(lexer.hasSeveralStatements("SELECT ';' /* ; */ ;; -- ; more")).toBe(false);
  expect(lexer.trimStatement(" SELECT ';' ; -- done")).toBe("SELECT ';'");
  expect(lexer.trimStatement('; -- nothing')).toBe('');
});

test('each dialect has its own rules for quotes and comments', () => {
  expect(LEXERS.map(([, lexer]) => lexer.tokenize('"a"')[0]!.kind)).toEqual(['quoted', 'text', 'quoted']);
  expect(clickhouse.significantTokens('/* a /* b */ c */')).toEqual([]);
  expect(mysql.lexer.significantTokens('/* a /* b */ c')).toEqual([{ kind: 'code', source: 'c' }]);
  expect(clickhouse.unquote('`a\\nb``c`')).toBe('a\nb`c');
  expect(mysql.lexer.unquote('`a\\nb``c`')).toBe('a\\nb`c');
});

test('a list is split only at the commas outside brackets and quotes', () => {
  expect(splitList("(a, f(b, [c, d]), ',', `e,f`)")).toEqual(['a', 'f(b, [c, d])', "','", '`e,f`']);
  expect(splitList('(a, b) + (c)')).toEqual(['(a, b) + (c)']);
  expect(flattenList('(a, b), ((c))')).toEqual(['a', 'b', 'c']);
});
