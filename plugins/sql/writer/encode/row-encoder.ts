import type { Document } from 'bson';
import type { Rejection } from '../../../../src/plugin/index.js';
import { ConversionError, applyLossPolicy } from '../../../common/convert/loss.js';
import { toRejection } from '../../../common/write/rejection.js';
import { valueAt, bsonTypeName } from '../../../common/bson/value-text.js';
import { WallClock } from '../../../common/time/wall-clock.js';
import { convert } from './convert.js';
import { describeFailure, type Rules } from './rules.js';
import { exactJson } from './text.js';
import type { Dialect } from '../../dialect.js';
import type { WriterOptions } from '../options.js';
import { typeText } from '../../types.js';
import { suitsInferredType } from '../infer.js';
import type { Feed, Layout } from '../layout.js';
import { SOURCE } from '../../../common/write/shared-tables.js';
import { EXTRA } from '../target.js';

export const fillerOf = ({ filler = 'DEFAULT' }: Feed): string => filler;

const MOST_UNMATCHED = 100;

export interface Encoded {
  /** SQL for each of the encoder's `columns`. */
  values: string[];
  /** What was done to values that are not stored exactly. */
  notes: string[];
}

export type Refusal = Omit<Rejection, 'row'>;

function misfitRefusal({ from: field, type }: Feed, value: unknown, misfit: ConversionError): Refusal {
  if (value == null) return { field, reason: misfit.message, diagnosis: { kind: 'missing' } };
  return {
    field,
    reason: describeFailure(value, misfit),
    diagnosis: { kind: 'misfit', valueType: bsonTypeName(value), wantedType: typeText(type) },
  };
}

/** Turns documents into the values of an INSERT. */
export class RowEncoder {
  readonly columns: string[];
  /** The fields that were seen, and have no column. */
  readonly unmatched = new Set<string>();
  private readonly rules: Rules[];
  private readonly taken: Set<string>;
  /** By name in lower case, for a field that differs from its column only in that. */
  private readonly alike: Map<string, Feed>;
  private readonly label: string[];
  private readonly nullAsDefault: boolean;
  private notes: string[] = [];

  constructor(
    private readonly dialect: Dialect,
    private readonly layout: Layout,
    { timezone, formats, onLoss, emptyAsNull, nullAsDefault }: WriterOptions,
  ) {
    const { feeds, source, leftovers, key, match } = layout;
    this.nullAsDefault = nullAsDefault;
    const clock = new WallClock(timezone);
    this.label = source === null ? [] : [dialect.literal(source)];
    this.columns = [
      ...feeds.map(({ name }) => name),
      ...this.label.map(() => SOURCE),
      ...(leftovers === 'keep' ? [EXTRA] : []),
    ];
    this.taken = new Set(
      feeds.flatMap(({ from }) => (layout.leftovers === 'keep' ? from : [from, from.split('.')[0]!])),
    );
    this.alike = new Map(leftovers === 'report' ? feeds.map((feed) => [feed.from.toLowerCase(), feed]) : []);
    this.rules = feeds.map(({ name, fromType }) => ({
      ...{ dialect, clock, timezone, formats, emptyAsNull },
      from: fromType,
      // A key that lost anything could become another row's.
      onLoss: key.includes(name) || match.includes(name) ? [] : onLoss,
      keepsStrings: layout.isOwn,
      count: (what) => this.notes.push(`${name}: ${what}`),
    }));
  }

  encode(document: Document): Encoded | Refusal {
    try {
      return this.valuesOf(document);
    } catch (error) {
      // No column can hold it: it is nested too deeply, or has a date that JavaScript lacks.
      return toRejection(error);
    }
  }

  private valuesOf(document: Document): Encoded | Refusal {
    this.notes = [];
    const { feeds, leftovers } = this.layout;
    const { extra, renamed } = this.leftoversOf(document);
    const values: string[] = [];
    for (const [index, feed] of feeds.entries()) {
      const own: unknown = Object.hasOwn(document, feed.from) ? document[feed.from] : undefined;
      const value = renamed.get(feed) ?? (leftovers === 'keep' ? own : valueAt(document, feed.from));
      const mayMove = leftovers === 'keep' && feed.isNullable;
      try {
        if (mayMove && value !== undefined && !feed.fromType && !suitsInferredType(value, feed.type))
          throw new ConversionError('is of another type');
        values.push(this.literal(value, feed, this.rules[index]!));
      } catch (error) {
        if (!(error instanceof ConversionError)) throw error;
        if (!mayMove) return misfitRefusal(feed, value, error);
        this.notes.push(`${feed.name}: kept in ${EXTRA}`);
        extra.set(feed.from, value);
        values.push('NULL');
      }
    }
    values.push(...this.label);
    if (leftovers === 'keep') values.push(extra.size > 0 ? this.dialect.literal(exactJson(extra)) : 'NULL');
    return { values, notes: this.notes };
  }

  /** SQL for the key's columns and `_source`. Undefined for a key that no row can have. */
  key(document: Document): string[] | undefined {
    const { feeds, key } = this.layout;
    try {
      const values = key.map((name) => {
        const index = feeds.findIndex((feed) => feed.name === name);
        const { from, type } = feeds[index]!;
        return this.dialect.literal(convert(valueAt(document, from), type, this.rules[index]!), type);
      });
      return [...values, ...this.label];
    } catch (error) {
      if (error instanceof ConversionError) return undefined;
      throw error;
    }
  }

  private leftoversOf(document: Document): { extra: Map<string, unknown>; renamed: Map<Feed, unknown> } {
    const [extra, renamed] = [new Map<string, unknown>(), new Map<Feed, unknown>()];
    const { leftovers } = this.layout;
    for (const name of leftovers === 'ignore' ? [] : Object.keys(document)) {
      if (this.taken.has(name)) continue;
      const feed = this.alike.get(name.toLowerCase());
      if (feed && !Object.hasOwn(document, feed.from) && !renamed.has(feed))
        renamed.set(feed, document[name]);
      else if (leftovers === 'keep') extra.set(name, document[name]);
      else if (this.unmatched.size < MOST_UNMATCHED) this.unmatched.add(name);
    }
    return { extra, renamed };
  }

  private literal(value: unknown, feed: Feed, rules: Rules): string {
    const { type, isNullable, fill } = feed;
    if (value === undefined && fill) return fillerOf(feed);
    const noted = this.notes.length;
    try {
      const cell = convert(value, type, rules);
      if (cell !== null || isNullable) return this.dialect.literal(cell, type);
    } catch (error) {
      this.notes.length = noted;
      if (!(error instanceof ConversionError) || !isNullable) throw error;
      applyLossPolicy(rules, 'null', error.message);
      return 'NULL';
    }
    const takesDefault = rules.onLoss?.includes('null') ? fill : this.nullAsDefault && fill === 'computed';
    if (!takesDefault)
      throw new ConversionError(
        `${value == null ? 'it has no value' : 'is empty'}, and the column cannot be NULL`,
      );
    rules.count('null stored as the default');
    return fillerOf(feed);
  }
}
