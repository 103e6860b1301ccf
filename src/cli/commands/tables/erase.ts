import { createReadStream } from 'node:fs';
import type { Erasure } from '../../../engine/commands/erase.js';
import type { StreamErasure } from '../../../engine/erase/erase-stream.js';
import type { TypedKey } from '../../../engine/erase/typed-key.js';
import { SyncError } from '../../../plugin/errors.js';
import { formatList, pluralize, truncate } from '../../../plugin/helpers/text.js';
import type { ErasedTable } from '../../../plugin/tables/removal.js';
import { exitStatus } from '../../call.js';
import { addAction, type Register } from '../../command.js';
import { repeated } from '../../flags/values.js';
import { JOB_HELP, loadInvocation } from '../../job-argument.js';
import { duration, type Fact, report } from '../../output/format.js';

interface Flags {
  id?: string[];
  ids?: string[];
  past?: boolean;
  dryRun?: boolean;
  adoptState?: boolean;
}

const MAX_FILE_MEBIBYTES = 32;

const TABLE_LABELS: Record<ErasedTable['role'], string> = {
  table: 'table',
  history: 'history',
  kept: 'kept table',
  unfinished: 'rebuild',
};

/** The file may be a pipe, whose size is not known beforehand. */
async function readKeyFile(path: string): Promise<TypedKey[]> {
  const limit = MAX_FILE_MEBIBYTES * 1024 * 1024;
  const chunks = (await createReadStream(path, { end: limit })
    .toArray()
    .catch((error: unknown) => {
      throw SyncError.refused(
        `Cannot read the keys in ${path}: ${SyncError.from(error).message}.`,
        'Check --ids.',
      );
    })) as Buffer[];
  const bytes = Buffer.concat(chunks);
  if (bytes.length > limit)
    throw SyncError.refused(
      `${path} is over the limit of ${MAX_FILE_MEBIBYTES} MiB.`,
      'Put only the keys in it, or divide it.',
    );
  return (await import('../../../engine/erase/key-file.js')).parseKeyFile(bytes, path);
}

async function collectKeys({ id = [], ids = [] }: Flags): Promise<TypedKey[]> {
  const typed = id.map((text) => ({ text: text.trim(), place: '--id' }));
  // A variable that is not set gives an empty value, and the command must not succeed then.
  if (typed.some(({ text }) => text === ''))
    throw SyncError.refused(
      '--id is empty.',
      'Give a key. For one that is an empty text, write two double quotes.',
    );
  const all = [typed, ...(await Promise.all(ids.map(readKeyFile)))].flat();
  return [...new Map(all.map((key) => [key.text, key])).values()];
}

function formatTombstones({ destination, key, placing }: StreamErasure['tombstones'][number]): string {
  const kept = `in ${destination} keep ${formatList([...key, ...placing])}, so that a late insert stays hidden`;
  return placing.length === 0 ? kept : `${kept}; run this again after a day to remove ${formatList(placing)}`;
}

function streamFacts(
  { stream, documents, rejects, tables, tombstones }: StreamErasure,
  dryRun: boolean,
): Fact[] {
  return [
    ['stream', `${stream}: values of ${pluralize(documents, 'document')}`],
    ...tables.map(({ name, role, rows }): Fact => [
      TABLE_LABELS[role],
      role === 'unfinished'
        ? `${name}: dropped, so \`sync rebuild\` starts again`
        : `${name}: ${pluralize(rows, 'stored row')} removed`,
    ]),
    ['rejects', rejects > 0 && `${pluralize(rejects, 'reject')} ${dryRun ? 'to remove' : 'removed'}`],
    ...tombstones.map((each): Fact => ['tombstones', formatTombstones(each)]),
  ];
}

function formatResult(result: Erasure): string {
  const { job, status, past, dryRun, seconds, streams, notFound, notReached } = result;
  if (streams.length === 0) return '';
  const documents = pluralize(
    streams.reduce((sum, each) => sum + each.documents, 0),
    'document',
  );
  const success = `${dryRun ? 'would erase' : 'erased'} ${past ? 'the earlier states of ' : ''}${documents}`;
  const isDone = status === 'succeeded' && !dryRun;
  // Of many streams, only those are shown in which something has happened.
  const shown = streams.filter(
    (each) =>
      streams.length === 1 ||
      each.documents > 0 ||
      each.tables.some(({ role, rows }) => rows > 0 || role === 'unfinished'),
  );
  return report(`${job}: ${status === 'succeeded' ? success : status} (${duration(seconds * 1000)})`, [
    ...shown.flatMap((each) => streamFacts(each, dryRun)),
    ['no values of', formatList(notFound.map((key) => truncate(key)))],
    [
      'checked',
      isDone &&
        'no such row is left, also with apply_deleted_mask = 0, and the replaced parts have left the disk',
    ],
    ...notReached.map((place, index): Fact => [index === 0 ? 'not reached' : '', place]),
  ]);
}

export const erase: Register = (parent) => {
  const command = parent
    .command('erase')
    .description("remove documents' values from all that the job has written")
    .argument('<job>', JOB_HELP.file)
    .option('--id <key>', "a document's key, such as its _id; repeatable", repeated)
    .option('--ids <file>', 'a file with one key on each line; repeatable', repeated)
    .option('--past', 'erase only the earlier states, of documents that were anonymised in place')
    .option('--dry-run', 'say what is there, and erase nothing')
    .option('--adopt-state', 'keep a watermark that was saved for other data');

  addAction<Flags>(command, 'streams', async (call) => {
    const { flags, terminal } = call;
    const keys = await collectKeys(flags);
    const { eraseDocuments } = await import('../../../engine/commands/erase.js');
    const { past = false, dryRun, adoptState } = flags;
    const invocation = await loadInvocation(
      call,
      call.args[0]!,
      { dryRun, adoptState },
      dryRun ? 'preview' : 'import',
    );
    const result = await eraseDocuments(invocation, { keys, past });
    if (result.error) terminal.log('error', result.error);
    terminal.result(result, formatResult(result));
    return exitStatus(result);
  });
};
