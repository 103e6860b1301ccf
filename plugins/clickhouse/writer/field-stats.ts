import { type BsonView, Type, Walker } from '../../common/bson/view.js';
import { join, type InferredType, shapeOf } from '../sql/inferred-types.js';

export type FieldPath = string[];

export interface FieldShape {
  path: FieldPath;
  shape: InferredType;
  /** How many values were seen. */
  count: number;
}

export interface CensusOptions {
  /** Sub-documents down to this depth count as their fields. */
  flatten: number;
  subdocuments: 'text' | 'json';
}

/** Collections that use values as field names would otherwise fill the memory. */
const MAX_FIELDS = 10_000;

/** Counts the shapes of the values in each field, to choose its column by. */
export class FieldStats {
  private readonly fields = new Map<string, { path: FieldPath; shapes: Map<InferredType, number> }>();

  constructor(private readonly options: CensusOptions) {}

  addDocument(source: BsonView, start: number, path: FieldPath = []): void {
    for (const field = new Walker(source, start); field.next();)
      this.add([...path, field.name], source, field.type, field.at);
  }

  add(path: FieldPath, source: BsonView, type: Type, at: number): void {
    if (type === Type.Document && path.length <= this.options.flatten) {
      this.addDocument(source, at, path);
      return;
    }
    const shape =
      type === Type.Document && this.options.subdocuments === 'json' ? 'document' : shapeOf(source, type, at);
    const id = JSON.stringify(path);
    if (!this.fields.has(id) && this.fields.size < MAX_FIELDS)
      this.fields.set(id, { path, shapes: new Map() });
    const shapes = this.fields.get(id)?.shapes;
    if (shape && shapes) shapes.set(shape, (shapes.get(shape) ?? 0) + 1);
  }

  /** Every shape that was seen in each field. */
  get all(): FieldShape[] {
    return [...this.fields.values()].flatMap(({ path, shapes }) =>
      [...shapes].map(([shape, count]) => ({ path, shape, count })),
    );
  }
}

/** One shape for each field, in the order first seen: the one that holds the most of its values. */
export function commonest(seen: readonly FieldShape[]): FieldShape[] {
  const families = new Map<string, FieldShape[]>();
  for (const each of seen) {
    const id = JSON.stringify(each.path);
    const groups = families.get(id) ?? [];
    families.set(id, groups);
    const group = groups.find(({ shape }) => join(shape, each.shape));
    if (group)
      Object.assign(group, { shape: join(group.shape, each.shape), count: group.count + each.count });
    else groups.push({ ...each });
  }
  return [...families.values()].map((groups) =>
    groups.reduce((best, group) => (group.count > best.count ? group : best)),
  );
}
