// Calls a job's hooks. The engine owns their order, their timeouts and their retries.
import type { JobHook } from '../../job/job.js';
import { SyncError } from '../../plugin/errors.js';
import { formatDuration, formatNumber, pluralize, truncate } from '../../plugin/helpers/text.js';
import type { HookFacts } from '../../plugin/hook.js';
import { unlessStopped } from '../runtime/abort.js';
import type { Context } from '../runtime/context.js';
import { formatProblem } from '../runtime/findings.js';
import { hasRepairs, type RunResult } from '../runtime/result.js';
import { retry } from '../runtime/retry.js';

type Caller = Pick<Context, 'job' | 'observer' | 'stop'> & { statePath: string };

const RETRY = { attempts: Infinity, delay: 250, maxDelay: 10_000 };

/** Calls the event's hooks in order, and rejects at the first that fails. */
export async function callBeforeHooks(
  caller: Caller,
  event: 'beforeCheck' | 'beforeRead',
  startedAt: string,
): Promise<void> {
  const { job, statePath: state, stop } = caller;
  const text = `Tidemark job ${job.name} is ${event === 'beforeCheck' ? 'starting' : 'about to read'}.`;
  for (const hook of job.hooks.filter((each) => each.event === event))
    await callHook(caller, hook, { event, job: job.name, text, startedAt, state, result: null }, stop);
}

/**
 * Calls all the hooks for a run's outcome, and returns a warning for each that failed. A stop does not end them, because
 * it may be the very failure that they report, such as a timeout.
 */
export async function callAfterHooks(caller: Caller, result: RunResult): Promise<string[]> {
  const { job, statePath, observer } = caller;
  if (result.status === 'interrupted' || result.errorKind === 'busy') return [];
  const event = result.status === 'succeeded' ? 'afterSuccess' : 'afterFailure';
  const facts: HookFacts = {
    event,
    job: job.name,
    text: formatHeadline(result),
    startedAt: result.startedAt,
    state: statePath,
    result,
  };
  const warnings: string[] = [];
  for (const hook of job.hooks.filter((each) => each.event === event)) {
    await callHook(caller, hook, facts, new AbortController().signal).catch((error: unknown) => {
      const warning = job.redact(formatProblem(SyncError.from(error)));
      warnings.push(warning);
      observer.log('warn', warning);
    });
  }
  return warnings;
}

function formatHeadline({ job, error, seconds, written, rejected, audit }: RunResult): string {
  if (error !== null) return `Tidemark job ${job} failed: ${truncate(error.replace(/\s+/g, ' '), 500)}`;
  const rejects = rejected > 0 ? `, ${pluralize(rejected, 'document')} rejected` : '';
  const repairs = hasRepairs(audit)
    ? ` The audit repaired ${pluralize(audit.repaired, 'row')} and deleted ${formatNumber(audit.deleted)}.`
    : '';
  return `Tidemark job ${job} succeeded in ${seconds} s: ${pluralize(written, 'document')} written${rejects}.${repairs}`;
}

async function callHook(
  { job, observer }: Caller,
  { name, plugin, options, timeout }: JobHook,
  facts: HookFacts,
  stop: AbortSignal,
): Promise<void> {
  const deadline = new AbortController();
  const timer = setTimeout(() => {
    const fix = 'Raise its `timeout` if it needs longer.';
    deadline.abort(new SyncError('permanent', `It did not end within ${formatDuration(timeout)}.`, { fix }));
  }, timeout);
  const signal = AbortSignal.any([stop, deadline.signal]);
  const log = (line: string): void => {
    observer.log('info', `${name}: ${job.redact(line)}`);
  };
  const onRetry = (error: SyncError): void => {
    log(`${error.message} Trying again.`);
  };

  try {
    stop.throwIfAborted();
    const hook = plugin.create(options, job.context);
    const policy = { ...RETRY, deadline: timeout, stop: signal, onRetry };
    await retry(policy, () => unlessStopped(hook.call(facts, { signal, log }), signal));
  } catch (thrown) {
    stop.throwIfAborted();
    const { message, fix } = SyncError.from(thrown);
    throw new SyncError('permanent', `${name} failed. ${message}`, { fix, cause: thrown });
  } finally {
    clearTimeout(timer);
  }
}
