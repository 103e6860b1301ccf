import type { Batch, Rejection } from '../../../src/plugin/index.js';
import { MalformedBson, Source, Type, TYPE_ALIASES } from '../../shared/bson.js';
import { Output } from '../../shared/output.js';
import { Census, type FieldShape } from '../census.js';
import { parseType } from '../column-type.js';
import type { Layout, LayoutColumn } from '../layout.js';
import { ColumnWriter, RowMisfit, type RowNotes } from './column-writer.js';
import { FieldTree } from './field-tree.js';
import { type OnLeftover, writeLeftovers } from './leftovers.js';

/** Rows that have the same columns, and so can share an insert. */
export interface RowGroup {
  columns: LayoutColumn[];
  /** Indexes into the batch. */
  rows: number[];
}

export interface Encoded {
  /** Row `i` is the RowBinary from `starts[i]` to `starts[i + 1]`. Valid until the encoder's next batch. */
  bytes: Buffer;
  starts: Uint32Array;
  groups: RowGroup[];
  rejections: Rejection[];
  converted: Record<string, number>;
  /** The values that had no column, and those that did not fit an inferred one. */
  unplaced: FieldShape[];
  spilled: FieldShape[];
}

interface PartWriter {
  write(out: Output, source: Source): void;
}

export function textValue(text: string): Buffer {
  const out = new Output(16);
  out.varint(Buffer.byteLength(text));
  out.append(Buffer.from(text));
  return out.written;
}

const NOTHING_LEFT = textValue('{}');

/** Turns documents into RowBinary for one layout. It is compiled once, and makes no object per value. */
export class RowEncoder {
  private readonly tree = new FieldTree();
  private readonly notes: RowNotes = { converted: [], omitted: [] };
  private readonly writers: ColumnWriter[] = [];
  /** Tidemark's own columns. They follow the others, since `_extra` takes what those left. */
  private readonly ownWriters: PartWriter[] = [];
  private readonly columns: LayoutColumn[];
  private readonly version = new Output(32);
  private readonly leftovers = new Output();
  private readonly tracksLeftovers: boolean;

  constructor(
    private readonly layout: Layout,
    private readonly out = new Output(),
  ) {
    const context = { tree: this.tree, notes: this.notes, wideDates: layout.wideDates };
    this.columns = layout.columns.toSorted((a, b) => Number(b.role === 'field') - Number(a.role === 'field'));
    for (const column of this.columns) {
      if (column.role === 'field') this.writers.push(new ColumnWriter(column, context));
      else this.ownWriters.push(this.ownWriter(column));
    }
    this.tracksLeftovers =
      layout.newFields !== 'ignore' || this.columns.some((column) => column.role === 'extra');
  }

  encode(batch: Batch): Encoded {
    const { out, notes, layout } = this;
    const source = new Source(batch.bytes);
    const starts = new Uint32Array(batch.length + 1);
    const complete: RowGroup = { columns: this.columns, rows: [] };
    const groups = new Map([['', complete]]);
    const rejections: Rejection[] = [];
    const converted: Record<string, number> = {};
    const [unplaced, spilled] = [new Census(layout.census), new Census(layout.census)];
    const onLeftover: OnLeftover = (path, { type, at }, didNotFit) => {
      (didNotFit ? spilled : unplaced).add(path, source, type, at);
    };
    this.setVersion(batch.marks.version ?? 0n);
    out.length = 0;
    out.reserve(batch.bytes.length);

    for (let row = 0; row < batch.length; row++) {
      try {
        this.writeRow(source, batch.offsets[row]!, onLeftover);
        (notes.omitted.length === 0 ? complete : this.groupWithout(notes.omitted, groups)).rows.push(row);
        for (const what of notes.converted) converted[what] = (converted[what] ?? 0) + 1;
      } catch (error) {
        if (!(error instanceof RowMisfit || error instanceof MalformedBson)) throw error;
        rejections.push({
          row,
          field: error instanceof RowMisfit ? error.field : null,
          reason: error.message,
        });
        out.length = starts[row]!;
      }
      if (notes.converted.length + notes.omitted.length > 0)
        notes.converted.length = notes.omitted.length = 0;
      starts[row + 1] = out.length;
    }
    const filled = [...groups.values()].filter((group) => group.rows.length > 0);
    return {
      bytes: out.written,
      starts,
      groups: filled,
      rejections,
      converted,
      unplaced: unplaced.all,
      spilled: spilled.all,
    };
  }

  private writeRow(source: Source, start: number, onLeftover: OnLeftover): void {
    const { out, tree, leftovers } = this;
    tree.scan(source, start);
    for (const writer of this.writers) writer.write(out, source, tree.scans);
    leftovers.length = 0;
    if (tree.hasLeftovers && this.tracksLeftovers) writeLeftovers(leftovers, tree, source, start, onLeftover);
    for (const writer of this.ownWriters) writer.write(out, source);
  }

  private groupWithout(omitted: string[], groups: Map<string, RowGroup>): RowGroup {
    const id = JSON.stringify(omitted);
    const group = groups.get(id) ?? {
      columns: this.columns.filter(({ name }) => !omitted.includes(name)),
      rows: [],
    };
    groups.set(id, group);
    return group;
  }

  private setVersion(version: bigint): void {
    const column = this.columns.find(({ role }) => role === 'version');
    const type = column && parseType(column.type);
    this.version.length = 0;
    if (type?.kind === 'integer') this.version.bigInteger(version, type.size);
  }

  private ownWriter(column: Exclude<LayoutColumn, { role: 'field' }>): PartWriter {
    const { leftovers, version, tree } = this;
    switch (column.role) {
      case 'version': {
        const bytes = new Source(version.bytes);
        return {
          write: (out) => {
            out.copy(bytes, 0, version.length);
          },
        };
      }
      case 'constant': {
        const bytes = textValue(column.value);
        return {
          write: (out) => {
            out.append(bytes);
          },
        };
      }
      case 'keyType': {
        const field = tree.field(column.path);
        const texts = new Map(
          Object.values(TYPE_ALIASES).map((alias) => [alias, textValue(alias === column.usual ? '' : alias)]),
        );
        return {
          write: (out) => {
            out.append(texts.get(TYPE_ALIASES[field.seenIn === tree.scans ? field.type : Type.Missing])!);
          },
        };
      }
      case 'extra':
        return {
          write(out) {
            if (leftovers.length === 0) out.append(NOTHING_LEFT);
            else {
              out.varint(leftovers.length);
              out.append(leftovers.written);
            }
          },
        };
    }
  }
}
