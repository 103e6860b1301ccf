import { stringify } from 'yaml';
import { escaped } from '../job/variables.js';
import type { CursorProposal } from '../plugin/reader.js';
import type { JobProposal } from './job-proposal.js';

/** One YAML scalar on one line, whatever the text holds. It is safe inside a comment too. */
function scalar(text: string): string {
  const plain = stringify(text, { lineWidth: 0 }).trimEnd();
  return /[\p{Cc},[\]{}]/u.test(plain.replace(/^\$\{\w+\}$/, '')) ? JSON.stringify(text) : plain;
}

const value = (text: string): string => scalar(escaped(text));

function incrementalLines(stream: string, [best, ...others]: CursorProposal[]): string[] {
  if (!best) {
    return [
      '# No field looks like a time of change, so every run is a full copy. If there is one:',
      '# incremental:',
      '#   cursor: updateDate',
    ];
  }
  const index = `db.getCollection(${JSON.stringify(stream)}).createIndex({ ${JSON.stringify(best.field)}: 1, _id: 1 })`;
  return [
    'incremental:',
    '  # Every insert and update must set this field to the current time.',
    ...(best.followsChanges
      ? []
      : ['  # Check that: its name does not say so. If only inserts set it, updates are not copied.']),
    ...(others.length > 0
      ? [`  # Other candidates: ${others.map(({ field }) => scalar(field)).join(', ')}`]
      : []),
    ...(best.indexed ? [] : [`  # It has no index yet. Run: ${index}`]),
    `  cursor: ${value(best.field)}`,
    ...(best.unit ? [`  unit: ${best.unit}`] : []),
  ];
}

/** With several collections each gets its own cursor, so that one added later is copied whole until it is given one. */
function streamLines({ streams }: JobProposal): string[] {
  const [only, ...more] = streams;
  if (only && more.length === 0) return incrementalLines(only.stream, only.cursors);
  return [
    '# A collection without `incremental` gets a full copy on every run.',
    'streams:',
    ...streams.flatMap(({ stream, cursors }) => [
      `  ${scalar(stream)}:${cursors.length > 0 ? '' : ' {}'}`,
      ...incrementalLines(stream, cursors).map((line) => `    ${line}`),
    ]),
  ];
}

export function jobText(proposal: JobProposal): string {
  const { name, sourceUrl, destinationUrl, database, destinationDatabase, collections, streams } = proposal;
  return [
    '# Try it with `sync check` and `sync plan`, which change nothing. Then `sync run`.',
    `name: ${value(name)}`,
    '',
    'reader:',
    '  use: mongodb',
    `  url: ${scalar(sourceUrl)}`,
    `  database: ${value(database)}`,
    streams.length === 1
      ? `  collection: ${value(streams[0]!.stream)}`
      : `  collections: [${collections.map(value).join(', ')}]`,
    '',
    ...streamLines(proposal),
    '',
    'writer:',
    '  use: clickhouse',
    `  url: ${scalar(destinationUrl)}`,
    ...(destinationDatabase === undefined ? [] : [`  database: ${value(destinationDatabase)}`]),
    '  # Tables are named as the collections, with inferred columns. Query them with FINAL, or set `view: true`.',
    '',
    '# For `sync schedule`. In place of `every`, it takes `cron` and `timezone`.',
    'schedule:',
    '  every: 5m',
    '',
  ].join('\n');
}
