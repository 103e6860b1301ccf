import { z } from 'zod';
import {
  isWithin,
  RowError,
  type Shape,
  SyncError,
  type TransformPlugin,
  typeAt,
} from '../../src/plugin/index.js';

import { Type } from '../common/bson/view.js';
import { get, Path, put, remove, update } from './bson/paths.js';
import { current, type Raw, rawArray, readItems, spliceField, walk } from './bson/raw.js';
import { byPath, path } from './options.js';
import { editStep } from './rows.js';
import {
  addReadFields,
  fieldAt,
  keyFieldAt,
  kindAt,
  needFields,
  prefixes,
  replaceField,
  withField,
} from './shapes.js';

const options = z.strictObject({
  fields: byPath(path).describe('Each field and its new name. They are renamed in this order.'),
});

function renameInShape(shape: Shape, [from, to]: [string, string]): Shape {
  if (from === to) return shape;
  if (shape.key.includes(to) || fieldAt(shape, to) || !['any', 'absent'].includes(typeAt(shape, to)))
    throw SyncError.refused(
      `${from} cannot be renamed to ${to}, which exists.`,
      `\`drop\` or rename ${to} first.`,
    );
  const isKey = shape.key.includes(from);
  const key = keyFieldAt(shape, from) ?? keyFieldAt(shape, to);
  if (key && (!isKey || to.includes('.')))
    throw SyncError.refused(
      `Renaming ${from} to ${to} would break up the key ${key}.`,
      'A key can only be renamed whole, to a name without dots. To copy a part of it, use `select`.',
    );
  const moved = { ...shape, key: shape.key.map((name) => (name === from ? to : name)) };
  const field = fieldAt(shape, from);
  if (field && !to.includes('.')) return replaceField(moved, from, { ...field, name: to });
  // A key need not be in the schema.
  if (shape.schema && isKey) return moved;
  return withField(withField(moved, from, 'absent'), to, { ...kindAt(shape, from), required: false });
}

/** Gives the paths of the documents and arrays that hold a field. */
const parentPaths = (text: string): Path[] =>
  prefixes(text)
    .slice(0, -1)
    .map((prefix) => new Path(prefix));

/** Moves a value within one document. A field that stays at its level keeps its place. */
function mover(from: string, to: string, field: string): (document: Raw) => Raw {
  const [source, target] = [new Path(from), new Path(to)];
  const [sourceParents, targetParents] = [parentPaths(from), parentPaths(to)];
  const crossesArray = (document: Raw, parents: Path[]): boolean =>
    parents.some((parent) => get(document, parent)?.type === Type.Array);

  return (document) => {
    const value = get(document, source);
    if (!value) return document;
    const rest = remove(document, source);
    if (rest === document) return document;
    if (crossesArray(document, sourceParents) || crossesArray(rest, targetParents))
      throw new RowError(field, 'it cannot be moved into or out of an array');
    if (get(rest, target)) throw new RowError(field, `its new name ${to} is taken`);
    for (const each = walk(document); !target.tail && each.next();) {
      if (source.after(each) === null)
        return spliceField(document, each.nameAt - 1, each.end, [to, current(each, document)]);
    }
    return put(rest, target, value);
  };
}

/** Renames below the prefix that both paths share. If that prefix is an array, it renames inside each item. */
function renamer([from, to]: [string, string]): (document: Raw) => Raw {
  const whole = mover(from, to, from);
  const shared = parentPaths(from).findLast((parent) => to.startsWith(`${parent.text}.`));
  if (!shared) return whole;
  const move = mover(from.slice(shared.text.length + 1), to.slice(shared.text.length + 1), from);
  const within = (value: Raw): Raw =>
    value.type === Type.Array ? rawArray(readItems(value).map(within)) : move(value);
  return (document) => (get(document, shared) ? update(document, shared, within) : whole(document));
}

export const rename: TransformPlugin<z.output<typeof options>> = {
  kind: 'transform',
  description: 'Renames or moves fields.',
  options,
  needs({ fields }) {
    // A field that an earlier rename has made need not be in the source.
    const isMade = (from: string, index: number): boolean =>
      fields.slice(0, index).some(([, to]) => isWithin(from, to) || isWithin(to, from));
    return needFields(fields.flatMap(([from], index) => (isMade(from, index) ? [] : [from])));
  },
  create: ({ fields }) => ({
    describe: (input) => fields.reduce(renameInShape, input),
    reads: (wanted) => addReadFields(wanted, fields.flat()),
    open(input) {
      const renamers = fields.map(renamer);
      return editStep(input, (document) => renamers.reduce((each, apply) => apply(each), document));
    },
  }),
};
