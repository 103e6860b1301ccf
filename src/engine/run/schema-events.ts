// Enters what writers report about their columns in a stream's result, and logs it.
import { mapTexts } from '../../job/json-tree.js';
import type { SchemaChange } from '../../plugin/columns.js';
import { buildDisclosure } from '../inspect/hiding.js';
import type { Inspection } from '../inspect/inspection.js';
import type { Context } from '../runtime/context.js';
import { publicField, publicKey } from '../../state/store/reject-format.js';
import type { StreamResult } from '../runtime/result.js';
import { describeSchemaChange, mergeSchemaChanges, newSchemaChanges } from '../runtime/schema-changes.js';
import type { ReportedOverflow } from '../task/protocol.js';

/** The schema events of one stream. Keys and names are shown by the same rules as those of rejects. */
export class SchemaEvents {
  constructor(
    private readonly context: Pick<Context, 'job' | 'observer'>,
    private readonly inspection: Inspection,
    private readonly result: StreamResult,
  ) {}

  /** Call this after any work that may alter a destination, also if that work has failed. */
  takeColumnChanges(): void {
    const changes = this.inspection.targets.flatMap(({ node, destination }) =>
      (destination.takeColumnChanges?.() ?? []).map(({ column, change, type }): SchemaChange => ({
        ...this.locate(node.name, column),
        change,
        type,
      })),
    );
    this.add(changes);
  }

  addOverflows(overflows: readonly ReportedOverflow[]): void {
    if (overflows.length === 0) return;
    const disclosure = buildDisclosure(this.inspection);
    const changes = overflows.map(({ writer, column, count, key }): SchemaChange => {
      const shown = key === undefined ? null : publicKey(key, disclosure);
      const exampleKey = mapTexts(shown, (text) => this.context.job.redact(text));
      return { ...this.locate(writer, column), change: 'overflowed', count, exampleKey };
    });
    this.add(changes);
  }

  private locate(writer: string, column: string): Pick<SchemaChange, 'stream' | 'writer' | 'column'> {
    const { label, targets } = this.inspection;
    return { stream: label, ...(targets.length > 1 && { writer }), column: publicField(column) };
  }

  /** An overflow is logged when it first happens, so the log has only the count of its first batch. */
  private add(changes: SchemaChange[]): void {
    const { result } = this;
    const before = result.schemaChanges;
    result.schemaChanges = mergeSchemaChanges([...before, ...changes]);
    for (const change of newSchemaChanges(before, result.schemaChanges)) {
      const isOverflow = change.change === 'overflowed';
      const advice = isOverflow ? ' Queries of the column miss such values, and more may follow.' : '';
      const text = `Schema change in ${change.stream}: ${describeSchemaChange(change)}.${advice}`;
      const fields = { stream: change.stream, schemaChange: change };
      this.context.observer.log(isOverflow ? 'warn' : 'info', text, fields);
    }
  }
}
