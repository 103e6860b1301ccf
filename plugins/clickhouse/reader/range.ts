// Parts of a stream, as saved in state and as SQL.
import { EJSON } from 'bson';
import { Batch, type CursorValue, type Window } from '../../../src/plugin/index.js';
import type { Relation } from './relation.js';
import { type Term, valueSql } from './term.js';

/** Values of the order's terms, as base64 of BSON. */
export type Point = string;

/** A slice. `from` is inclusive and `before` exclusive. */
export interface Range {
  window?: Window;
  from?: Point;
  before?: Point;
}

/** The last row read. With `repeats`, others that are equal to it in the order may be still to come. */
export interface Position {
  point: Point;
  repeats: boolean;
}

export function pointOf(values: readonly unknown[]): Point {
  return Buffer.from(Batch.encode({ values })).toString('base64');
}

/** Spelt out term by term, which the primary index can follow. */
function beyond({ order }: Relation, point: Point, operator: '>' | '>=' | '<'): string {
  const values = Batch.from([Buffer.from(point, 'base64')]).row(0).values as unknown[];
  return order.slice(0, values.length).reduceRight((further, term, index) => {
    const value = valueSql(values[index], term);
    if (!further) return `${term.sql} ${operator} ${value}`;
    return `(${term.sql} ${operator[0]!} ${value} OR (${term.sql} = ${value} AND ${further}))`;
  }, '');
}

export function compared(term: Term, operator: string, value: CursorValue): string {
  const { given } = EJSON.deserialize({ given: value }, { relaxed: false }) as { given: unknown };
  return `${term.sql} ${operator} ${valueSql(given, term)}`;
}

export function conditionsOf(
  relation: Relation,
  { window, from, before }: Range,
  position?: Position,
): string[] {
  const cursor = window && relation.term(window.field, 'incremental.cursor');
  return [
    window?.from !== undefined && compared(cursor!, '>=', window.from),
    window?.before !== undefined && compared(cursor!, '<', window.before),
    position
      ? beyond(relation, position.point, position.repeats ? '>=' : '>')
      : from && beyond(relation, from, '>='),
    before && beyond(relation, before, '<'),
  ].flatMap((condition) => condition || []);
}

export const whereOf = (conditions: readonly string[]): string => `WHERE ${conditions.join(' AND ') || '1'}`;

/** The FROM and WHERE of the stream's rows that meet these conditions too. */
export function rowsOf({ from, conditions }: Relation, ...further: string[]): string {
  return `FROM ${from} ${whereOf([...conditions, ...further])}`;
}

export function orderBy({ order }: Relation): string {
  return order.length > 0 ? ` ORDER BY ${order.map(({ sql }) => sql).join(', ')}` : '';
}
