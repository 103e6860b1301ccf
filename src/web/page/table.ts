import { type Child, h } from './dom.js';

export interface Column<Row> {
  title: string;
  cell: (row: Row) => Child;
  /** `figure` is aligned right. `prose` wraps, and has a line to itself on a phone. */
  kind?: 'figure' | 'prose';
}

/** On a phone each row is a block, whose cells are labelled from `data-title`. */
export function table<Row>(
  rows: Row[],
  keyOf: (row: Row) => string | number,
  columns: Column<Row>[],
): Element {
  const head = columns.map(({ title, kind }) => h('th', { scope: 'col', class: kind }, title));
  const body = rows.map((row) =>
    h(
      'tr',
      { 'data-key': keyOf(row) },
      columns.map(({ title, cell, kind }) => h('td', { class: kind, 'data-title': title }, cell(row))),
    ),
  );
  return h(
    'div',
    { class: 'table card' },
    h('table', {}, h('thead', {}, h('tr', {}, head)), h('tbody', {}, body)),
  );
}
