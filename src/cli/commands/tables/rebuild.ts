import { Option } from 'commander';
import type { RebuildResult, TableResult } from '../../../engine/rebuild/result.js';
import { pluralize } from '../../../plugin/helpers/text.js';
import { MILLISECONDS_PER_DAY } from '../../../plugin/helpers/time.js';
import { exitStatus } from '../../call.js';
import { addAction, forEachJobFile, type Register } from '../../command.js';
import { timeSpan, wholeNumber } from '../../flags/values.js';
import { JOB_HELP, loadInvocation } from '../../job-argument.js';
import { duration, type Fact, report } from '../../output/format.js';

interface Flags {
  undo?: boolean;
  dryRun?: boolean;
  keep: number;
  errorLimit?: number;
}

const DEFAULT_KEEP = 7 * MILLISECONDS_PER_DAY;

/** The lines that only the old definition has, and then those that only the new one has. */
function formatDifference({ before, after }: TableResult): Fact[] {
  const lines = [
    ...before.filter((line) => !after.includes(line)).map((line) => `- ${line}`),
    ...after.filter((line) => !before.includes(line)).map((line) => `+ ${line}`),
  ];
  return (lines.length > 0 ? lines : ['the same']).map((line, index) => [
    index === 0 ? 'definition' : '',
    line,
  ]);
}

function tableFacts(result: TableResult): Fact[] {
  const { table, outcome, resumed, counts, kept } = result;
  if (outcome === 'discarded') return [['table', `${table}, whose unfinished rebuild is given up`]];
  return [
    ['table', `${table}${resumed ? ', continued from an earlier attempt' : ''}`],
    ...formatDifference(result),
    ['loaded', counts.loaded > 0 && pluralize(counts.loaded, 'document')],
    ['verified', counts.verified > 0 && pluralize(counts.verified, 'document')],
    ['carried', counts.carried > 0 && `${pluralize(counts.carried, 'row')} from the old table`],
    ['old table', kept && `${kept.table}, kept until ${kept.until}`],
  ];
}

function formatResult(result: RebuildResult): string {
  const { job, status, errorKind, dryRun, undo, seconds, lockSeconds, tables } = result;
  if (tables.length === 0) return '';
  const success = dryRun ? 'dry run, nothing was changed' : undo ? 'the rebuild is undone' : 'rebuilt';
  const failure = errorKind === 'refused' ? 'refused' : status;
  const mayUndo = !undo && status === 'succeeded' && tables.some(({ kept }) => kept);
  const mayContinue = !dryRun && status !== 'succeeded' && errorKind !== 'refused';
  return report(`${job}: ${status === 'succeeded' ? success : failure} (${duration(seconds * 1000)})`, [
    ...tables.flatMap(tableFacts),
    ['lock held', lockSeconds > 0 && duration(lockSeconds * 1000)],
    ['to go back', mayUndo && 'put the job back as it was, and run this with --undo'],
    ['to go on', mayContinue && 'run this again'],
    ['to give up', mayContinue && !undo && 'put the job back as it was, and run this with --undo'],
  ]);
}

export const rebuild: Register = (parent) => {
  const keep = new Option('--keep <duration>', 'how long the old table is kept; 0s drops it at once')
    .argParser((text) => (/^0+[a-z]*$/.test(text) ? 0 : timeSpan(text)))
    .default(DEFAULT_KEEP, '7d');
  const command = parent
    .command('rebuild')
    .description('build the tables anew as the job is now, and swap them in with no downtime')
    .argument('<job...>', JOB_HELP.files)
    .option('--dry-run', 'make the checks and show how the definitions differ, but change nothing')
    .option('--undo', 'return to the old tables and catch them up, or give up an unfinished rebuild')
    .addOption(keep)
    .option('--error-limit <n>', 'tolerate this many rejected documents', wholeNumber);

  addAction<Flags>(command, 'streams', async (call) => {
    const { flags, terminal } = call;
    const { dryRun, errorLimit, undo = false } = flags;
    const { rebuildTables } = await import('../../../engine/commands/rebuild.js');
    return forEachJobFile(call, async (file) => {
      const invocation = await loadInvocation(
        call,
        file,
        { dryRun, errorLimit },
        dryRun ? 'preview' : 'import',
      );
      const result = await rebuildTables(invocation, { isUndo: undo, keepFor: flags.keep });
      if (result.error) terminal.log('error', result.error);
      terminal.result(result, formatResult(result));
      return exitStatus(result);
    });
  });
};
