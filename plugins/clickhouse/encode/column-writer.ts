import { shortened } from '../../../src/plugin/text.js';
import { pathOf, type Source, Type } from '../../common/bson.js';
import { jsonText } from '../../common/extended-json.js';
import { Misfit } from '../../common/loss.js';
import type { Output } from '../../common/output.js';
import type { FieldPath } from '../census.js';
import { type ColumnType, parseType } from '../column-type.js';
import type { FieldColumn } from '../layout.js';
import { adapted, isTimeText } from './adapt.js';
import { compile, compileItem, compileShape, defaultOf } from './compile.js';
import { array, isAbsent, within } from './containers.js';
import { type Encode, orElse, type Rules } from './encode.js';
import type { Field, FieldTree } from './field-tree.js';
import { guarded } from './key-guard.js';
import { nestingOf } from './nested.js';
import { copyVerbatim, verbatimType } from './verbatim.js';

const TEXT_KINDS: ColumnType['kind'][] = ['string', 'fixedString', 'enum'];

/** A document that cannot become a row. */
export class RowMisfit extends Misfit {
  constructor(
    readonly field: string | null,
    reason: string,
  ) {
    super(reason);
  }
}

/** What columns record about the row being written. */
export interface RowNotes {
  /** One entry for each value that was not stored exactly. */
  converted: string[];
  /** The columns that the row leaves to the server's DEFAULT. */
  omitted: string[];
}

export interface ColumnContext {
  tree: FieldTree;
  notes: RowNotes;
  wideDates: boolean;
}

/** Writes one column from a document's field, and decides what becomes of a value that is absent or does not fit. */
export class ColumnWriter {
  /** The usual place of the value, and the encoder for it. */
  private readonly field: Field;
  private readonly encode: Encode;
  private readonly alternatives: { field: Field; encode: Encode; exceptFor?: Type }[];
  private readonly fallback: Buffer;
  private readonly isNullable: boolean;
  private readonly emptyIsNull: boolean;
  private readonly rules: Rules;
  /** The type of the values that need no encoding, or Missing. */
  private readonly verbatim: Type;

  constructor(
    private readonly column: FieldColumn,
    private readonly context: ColumnContext,
  ) {
    const { tree, notes, wideDates } = context;
    const { name, shape, guard, paths } = column;
    const type = parseType(column.type);
    this.rules = {
      ...column,
      wideDates,
      noted: notes.converted,
      note: (what) => notes.converted.push(`${name}: ${what}`),
    };
    this.isNullable = type.kind === 'nullable';
    const { kind } = type.kind === 'nullable' ? type.inner : type;
    this.emptyIsNull = column.emptyAsNull === true && !shape && !TEXT_KINDS.includes(kind);
    this.fallback =
      column.fallback && column.fallback !== 'server'
        ? Buffer.from(column.fallback, 'base64')
        : defaultOf(type);

    const plain = shape ? compileShape(shape, this.rules) : compile(type, this.rules);
    const orDefault = (encode: Encode): Encode => orElse(encode, this.writeDefault.bind(this), this.rules);
    const respelt = shape ? plain : adapted(plain, column, type, this.rules);
    this.encode = orDefault(guard ? guarded(respelt, guard, type) : respelt);
    this.alternatives = paths.map((path) => ({ field: tree.field(path), encode: this.encode }));
    for (const { field } of this.alternatives) field.isRead = true;
    this.field = this.alternatives[0]!.field;
    // Each of these looks at a value that its column type would take as it is.
    const isChecked =
      guard !== undefined ||
      (respelt !== plain && isTimeText(column)) ||
      shape === 'int' ||
      shape === 'json' ||
      shape === 'objectId';
    this.verbatim = (isChecked ? undefined : verbatimType(type)) ?? Type.Missing;

    const nesting = nestingOf(column);
    if (nesting && type.kind === 'array') {
      const encode = orDefault(array(this.nestedItem(nesting.inner, type.inner)));
      this.alternatives.push({ field: tree.field([nesting.parent]), encode, exceptFor: Type.Document });
    }
  }

  /** The columns of a Nested structure must stay equally long, so an item that is given up keeps its place. */
  private nestedItem(path: FieldPath, type: ColumnType): Encode {
    const fallback = defaultOf(type);
    const writeFallback = (out: Output): void => {
      out.append(fallback);
    };
    // Where there is an `_extra`, it has the whole array.
    const rules: Rules = this.column.spills ? { ...this.rules, onLoss: ['null'] } : this.rules;
    return orElse(within(pathOf(...path), compileItem(type, this.rules)), writeFallback, rules);
  }

  /** `scans` is the tree's current scan. */
  write(out: Output, source: Source, scans: number): void {
    const { type, at, seenIn } = this.field;
    const isVerbatim = seenIn === scans && type === this.verbatim;
    if (!isVerbatim || !copyVerbatim(out, source, type, at, this.isNullable))
      this.writeEncoded(out, source, scans);
  }

  private writeEncoded(out: Output, source: Source, scans: number): void {
    let { field, encode } = this;
    if (field.seenIn !== scans) {
      const found = this.alternatives.length > 1 && this.alternative(scans);
      if (!found) {
        this.writeMissing(out);
        return;
      }
      ({ field, encode } = found);
    }
    if (isAbsent(field.type) && !this.column.spellsNull) {
      this.writeNull(out, field);
      return;
    }
    if (this.emptyIsNull && field.type === Type.String && source.view.getInt32(field.at, true) === 1) {
      this.rules.note('empty text taken as null');
      this.writeNull(out, field);
      return;
    }
    const start = out.length;
    try {
      encode(out, source, field.type, field.at);
    } catch (error) {
      if (!(error instanceof Misfit)) throw error;
      out.length = start;
      this.writeMisfit(out, source, field, error);
    }
  }

  private alternative(scans: number): { field: Field; encode: Encode } | undefined {
    return this.alternatives.find(
      ({ field, exceptFor }) => field.seenIn === scans && field.type !== exceptFor,
    );
  }

  private writeMissing(out: Output): void {
    const { required, name } = this.column;
    if (required)
      throw new RowMisfit(this.field.path.join('.'), `it has no value, and the column ${name} needs one`);
    this.writeDefault(out);
  }

  private writeDefault(out: Output): void {
    if (this.column.fallback === 'server') this.context.notes.omitted.push(this.column.name);
    else out.append(this.fallback);
  }

  private writeNull(out: Output, field: Field): void {
    // The deprecated `undefined` is not quite null, so where there is room it is kept as it is.
    const isKept = this.column.spills && (!this.isNullable || field.type === Type.Undefined);
    if (isKept) this.spill(field);
    if (this.isNullable) out.byte(1);
    else {
      this.writeMissing(out);
      if (!isKept) this.rules.note('null stored as the default');
    }
  }

  private writeMisfit(out: Output, source: Source, field: Field, misfit: Misfit): void {
    const { spills, name, type } = this.column;
    if (!spills) {
      const value = shortened(jsonText(source, field.type, field.at));
      throw new RowMisfit(
        field.path.join('.'),
        `${value} does not fit the column ${name} ${shortened(type, 120)}: ${misfit.message}`,
      );
    }
    this.spill(field);
    // A flattened document goes to the columns of its fields.
    if (field.type !== Type.Document || field.children.size === 0) this.rules.note('kept in _extra');
    this.writeDefault(out);
  }

  private spill(field: Field): void {
    field.spilledIn = this.context.tree.scans;
    this.context.tree.hasLeftovers = true;
  }
}
