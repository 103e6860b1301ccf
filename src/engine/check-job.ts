import { type Finding, SyncError } from '../plugin/errors.js';
import { connectReader, connectWriter } from './connect.js';
import type { Context } from './context.js';
import { findGroups, type Group } from './groups.js';
import { inspectDestination, inspectSource } from './inspect.js';
import { historyFindings } from './lost-history.js';
import { type Invocation, withNodes, withStore } from './run-job.js';

export interface CheckResult {
  job: string;
  findings: (Finding & { stream: string | null })[];
}

export function fatalFinding(rule: string, thrown: unknown): Finding {
  const { message, fix = 'Correct this, and check again.' } = SyncError.from(thrown);
  return { level: 'fatal', rule, message, fix };
}

/** Makes every check that can be made, whichever fail. Changes nothing. */
export function checkJob(invocation: Invocation): Promise<CheckResult> {
  const { job, state, stop } = invocation;
  const findings: CheckResult['findings'] = [];
  const add = (stream: string | null, found: Finding[]): void => {
    findings.push(...found.map((finding) => ({ ...finding, message: job.redact(finding.message), stream })));
  };
  const attempt = async <Result>(
    rule: string,
    stream: string | null,
    step: () => Promise<Result>,
  ): Promise<Result | undefined> => {
    try {
      return await step();
    } catch (error) {
      stop.throwIfAborted();
      add(stream, [fatalFinding(rule, error)]);
      return undefined;
    }
  };

  const checkStream = async (
    context: Context,
    name: string,
    writable: boolean,
    group?: Group,
  ): Promise<void> => {
    const source = await attempt('source', name, () => inspectSource(context, name, true));
    const whole =
      source && writable
        ? await attempt('destination', name, () =>
            inspectDestination(context, source, { thorough: true, group }),
          )
        : undefined;
    add(name, (whole ?? source)?.findings ?? []);
    if (source) add(name, (await attempt('source', name, () => historyFindings(context, source))) ?? []);
  };

  return withNodes(invocation, async (context) => {
    const [streams = [], writable = false] = await Promise.all([
      attempt('source-connection', null, () => connectReader(context)),
      attempt('destination-connection', null, () => connectWriter(context).then(() => true)),
    ]);
    const groups =
      writable && streams.length > 0
        ? await attempt('destination', null, () => findGroups(context, streams))
        : undefined;
    await attempt('state', null, () =>
      withStore(state, { create: false }, async (store) => {
        for (const name of streams)
          await checkStream({ ...context, store }, name, writable, groups?.get(name));
      }),
    );
    return { job: job.name, findings };
  });
}
