import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import type { Row } from './compare.js';
import type { JobName } from './rig.js';

const READERS = ['even', 'odd'];

/** Rewrites a job: two readers share its collection, and both feed its table and a JSON Lines archive. */
export function makeGraph(file: string, job: JobName) {
  const { reader, writer, ...rest } = parse(readFileSync(file, 'utf8'));
  const readers = READERS.map((name, rest) => [name, { ...reader, filter: { _id: { $mod: [2, rest] } } }]);
  const nodes = {
    ...Object.fromEntries(readers),
    merged: { use: 'set', inputs: READERS, fields: { isMerged: true } },
    table: { ...writer, inputs: ['merged'] },
    archive: {
      use: 'file',
      inputs: ['merged'],
      path: `${job}-{reader}.jsonl`,
      mode: job === 'live' ? 'append' : 'overwrite',
    },
  };
  writeFileSync(file, stringify({ nodes, ...rest }, { aliasDuplicateObjects: false }));
}

/** The last line of each document, and how many lines are there twice. A torn line throws. */
export function readArchive(folder: string, job: JobName) {
  const text = READERS.map((name) => readFileSync(join(folder, `${job}-${name}.jsonl`), 'utf8')).join('');
  const lines = text.split('\n').slice(0, -1);
  const rows = lines.map((line): [number, Row] => {
    const { _id, revision, updateDate } = JSON.parse(line);
    return [_id, { _id, revision, time: Date.parse(updateDate.$date ?? updateDate) }];
  });
  return { rows: [...new Map(rows).values()], doubled: lines.length - new Set(lines).size };
}
