import {
  type Batch,
  closestMatch,
  formatDiagnosis,
  formatList,
  pluralize,
  type Problem,
  type Rule,
} from '../../../../src/plugin/index.js';
import { BsonView, encodePath, Type, Walker } from '../../../common/bson/view.js';
import { FieldStats, type ObservedType } from '../field-stats.js';
import type { Encoded } from '../encode/row-encoder.js';
import type { FieldPath, Layout } from '../layout.js';
import { EXTRA } from '../column-names.js';

export interface SampleFacts {
  layout: Layout;
  sample: Batch;
  /** The sample, as it would be written. */
  encoded: Encoded;
}

export function occurs(path: FieldPath, sample: Batch): boolean {
  const field = new Walker(new BsonView(sample.bytes));
  const names = encodePath(...path);
  return sample.offsets.some(
    (start) =>
      field.find(start, names) || (field.find(start, names.slice(0, 1)) && field.type === Type.Array),
  );
}

function fieldNames(sample: Batch): string[] {
  const source = new BsonView(sample.bytes);
  return [0, 2].flatMap((flatten) => {
    const census = new FieldStats({ flatten, subdocuments: 'text' });
    for (const start of sample.offsets) census.addDocument(source, start);
    return census.all.map(({ path }) => path.join('.'));
  });
}

/** Undefined where no value is left out. */
export function unmatchedFields(layout: Layout, unmapped: readonly ObservedType[]): Problem | undefined {
  if (layout.newFields === 'ignore' || layout.columns.some(({ role }) => role === 'extra')) return undefined;
  // A value that does not fit its Nested columns is rejected or counted, and needs no further column.
  const nested = layout.columns.map((column) => column.role === 'field' && column.nesting?.parent.join('.'));
  const names = [...new Set(unmapped.map(({ path }) => path.join('.')))]
    .filter((name) => !nested.includes(name))
    .sort();
  if (names.length === 0) return undefined;
  return {
    message: `${layout.name} has no column for ${formatList(names)}, which ${names.length === 1 ? 'is' : 'are'} not copied.`,
    fix: `Add the columns or a String column ${EXTRA}, or list those you want in \`columns\`.`,
  };
}

export const ABSENT_FIELDS: Rule<Omit<SampleFacts, 'encoded'>> = {
  rule: 'field-absent',
  level: 'warning',
  test: ({ layout, sample }) =>
    layout.columns.flatMap((column) => {
      if (column.role !== 'field' || column.shape || column.fallback || sample.length === 0) return [];
      if (column.paths.some((path) => occurs(path, sample))) return [];
      const field = column.paths[0]!.join('.');
      const guess = closestMatch(field, fieldNames(sample));
      return {
        message: `None of ${pluralize(sample.length, 'sampled document')} has the field ${field}, which fills the column ${column.name}.`,
        fix: guess
          ? `Did you mean ${guess}? Name the field with \`from\`.`
          : 'If it has another name, give that with `from`.',
      };
    }),
};

export const SAMPLE_RULES: Rule<SampleFacts>[] = [
  ABSENT_FIELDS,
  {
    rule: 'value-misfit',
    level: 'warning',
    test: ({ sample, encoded: { rejections } }) =>
      [...new Set(rejections.map(({ field }) => field))].map((field) => {
        const own = rejections.filter((rejection) => rejection.field === field);
        return {
          message: `${own.length} of ${pluralize(sample.length, 'sampled document')} would be rejected for the field ${field ?? '(none)'}. In one, ${formatDiagnosis(own[0]!.diagnosis)}.`,
          fix: "Widen the column, set its `onLoss`, or raise the job's `errorLimit`. After a run, `sync rejects list` shows the values.",
        };
      }),
  },
  {
    rule: 'field-unmatched',
    level: 'warning',
    test: ({ layout, encoded: { unmapped, unmappedInItems } }) =>
      unmatchedFields(layout, [...(layout.newFields === 'add' ? [] : unmapped), ...unmappedInItems]),
  },
];
