// Translates `job.setting` and `core`.
import { isObject } from '../../plugin/helpers/json.js';
import { DEFAULT_MAX_REJECTS } from '../schema.js';
import { type Options, unlessEmpty } from './draft.js';
import type { Entry } from './entry.js';

/** Tidemark's own blocks, which `job.setting` takes as a native job does. */
export const NATIVE_SETTINGS = [
  'incremental',
  'schedule',
  'deletes',
  'audit',
  'hooks',
  'retry',
  'state',
  'threads',
];

/**
 * DataX documents that it only inserts each row, and leaves the rest to the table. A file that adds `incremental`
 * asks for more than DataX promises, so it accepts none of these by itself.
 */
const DATAX_RISKS = [
  'materialized-view',
  'table-key',
  'table-key-changes',
  'table-sharding',
  'table-shared-keys',
  'table-version',
  'key-folded',
  'key-mixed',
  'field-absent',
  'hidden-field-lookalike',
  'hiding-changed',
  'source-replaced',
];

/** The rules that a file with this `job.setting` accepts without naming them. */
export function impliedRisks(setting: Entry): string[] {
  if (setting.at('incremental').isGiven) return [];
  // Accepting a replaced source would keep the rows that an audit is to delete.
  const isAudited =
    ![undefined, null, false].includes(setting.at('audit').value as false) || asksForMirror(setting);
  return DATAX_RISKS.filter((rule) => !isAudited || rule !== 'source-replaced');
}

const MAX_CHANNELS = 256;

/** DataX writes "no limit" as 0 or -1. */
function positive(entry: Entry): number | undefined {
  const value = entry.number();
  return value !== undefined && value > 0 ? value : undefined;
}

/**
 * DataX limits the speed of each channel, and divides the job's limit by that to get the number of channels. Tidemark
 * limits the whole job. `channels` gives the number of channels that DataX would use.
 */
export function translateSpeed(speed: Entry, core: Entry): { options: Options; channels: () => number } {
  const channelSpeed = core.at('transport').at('channel').at('speed');
  const channel = speed.at('channel');
  const [bytes, records] = ['byte', 'record'].map((name) => {
    const [total, part] = [positive(speed.at(name)), positive(channelSpeed.at(name))];
    return { total, part, channels: total && part ? Math.max(1, Math.floor(total / part)) : Infinity };
  });
  const derived = Math.min(bytes!.channels, records!.channels);
  const channels = (): number => (derived < Infinity ? derived : (positive(channel) ?? 1));
  const limit = ({ total, part }: { total?: number; part?: number }): number | undefined =>
    part ? part * channels() : total;

  const [byteLimit, recordLimit] = [limit(bytes!), limit(records!)];
  const limits = {
    bytes: byteLimit && speed.at('byte').as(byteLimit),
    records: recordLimit && speed.at('record').as(recordLimit),
  };
  const stated = Number(channel.value) <= 0 ? undefined : channel.given;
  const isComputed = derived < Infinity || Number(channel.value) > MAX_CHANNELS;
  const count = isComputed ? Math.min(channels(), MAX_CHANNELS) : stated;
  return { channels, options: { channels: count, speed: (byteLimit ?? recordLimit) && limits } };
}

/** As in DataX, `record` wins, and there is no limit without either. */
function translateErrorLimit(limit: Entry): Options {
  const [record, percentage] = [limit.at('record'), limit.at('percentage')];
  if (Number(percentage.value) > 1) percentage.refuse('must be from 0 to 1; 5% is 0.05');
  return record.isGiven ? { records: record } : { ratio: percentage.given ?? 1 };
}

function translateRetry(failOver: Entry): Options | undefined {
  failOver.ignore('maxWaitInMsec');
  const [attempts, interval] = [failOver.at('maxRetryTimes').given, failOver.at('retryIntervalInMsec')];
  const delay = positive(interval) && interval.as(`${positive(interval)!}ms`);
  return (attempts ?? delay) ? { attempts, delay, maxDelay: delay } : undefined;
}

/** DataX compares nothing, so a file is audited only if it asks for that, or for deletes that only the audit finds. */
function asksForMirror(setting: Entry): boolean {
  // Asking the entry for one key would make it report all others as unknown.
  const { value } = setting.at('deletes');
  return isObject(value) && value.hard === 'mirror';
}

/** Gives all keys of the native job except its nodes and its speed. */
export function translateSettings(setting: Entry, core: Entry): Options {
  const channel = core.at('transport').at('channel');
  const container = core.at('container');
  setting.ignore('keyVersion');
  core.ignore('dataXServer', 'statistics');
  core.at('transport').ignore('exchanger');
  channel.ignore('class', 'capacity', 'byteCapacity', 'flowControlInterval');
  channel.at('speed').ignore('channel', 'batchSize');
  container.ignore('job', 'taskGroup', 'trace');

  const tolerated = Number(setting.at('errorLimit').at('record').value);
  const retry = translateRetry(container.at('task').at('failOver'));
  const isPlainDatax = !setting.at('incremental').isGiven;
  return {
    ...Object.fromEntries(NATIVE_SETTINGS.map((name) => [name, setting.at(name).given])),
    audit: setting.at('audit').given ?? (asksForMirror(setting) ? undefined : false),
    retry: setting.at('retry').given ?? retry,
    state:
      setting.at('state').given ?? (tolerated > DEFAULT_MAX_REJECTS ? { maxRejects: tolerated } : undefined),
    errorLimit: setting.at('errorLimit').as(translateErrorLimit(setting.at('errorLimit'))),
    dryRun: setting.at('dryRun').given,
    // DataX appends whatever the destination holds.
    allowResend: setting.at('allowResend').given ?? (isPlainDatax ? true : undefined),
    accept: unlessEmpty([...impliedRisks(setting), ...setting.at('accept').list()]),
  };
}
