import { type JobNode, writersOf } from '../../job/job.js';
import { type Finding, SyncError } from '../../plugin/errors.js';
import { applyAccept } from '../inspect/checks/accept.js';
import { chosenAmong, connectWriter, streamsOf } from '../inspect/connect.js';
import type { Context } from '../runtime/context.js';
import { findGroups, type Group } from '../scripts/groups.js';
import { inspectDestinations, inspectSource } from '../inspect/inspect.js';
import { historyFindings } from '../inspect/change-log.js';
import { type Invocation, withNodes, withStore } from './run.js';
import { openFleet } from '../../temporal/index.js';

export interface CheckResult {
  job: string;
  findings: (Finding & { stream: string | null })[];
  /** The rules that would refuse a run if the job did not accept them. */
  accepted: string[];
}

export function fatalFinding(rule: string, thrown: unknown): Finding {
  const { message, fix = 'Correct this, and check again.' } = SyncError.from(thrown);
  return { level: 'fatal', rule, message, fix };
}

/** Makes every check that can be made, whichever fail. Changes nothing. */
export function checkJob(invocation: Invocation): Promise<CheckResult> {
  const { job, state, stop } = invocation;
  const findings: CheckResult['findings'] = [];
  const accepted = new Set<string>();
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
    label: string,
    unreached: Set<string>,
    group?: Group,
  ): Promise<void> => {
    const source = await attempt('source', label, () => inspectSource(context, label, true));
    if (!source) return;
    const whole =
      source.misfits.length === 0 && !source.pipeline.flow.some(({ name }) => unreached.has(name))
        ? await attempt('destination', label, () =>
            inspectDestinations(context, source, { thorough: true, group }),
          )
        : undefined;
    const judged = whole ?? applyAccept(source.findings, context, source.pipeline);
    add(label, [...source.misfits, ...judged.findings]);
    for (const rule of judged.accepted) accepted.add(rule);
    add(label, (await attempt('source', label, () => historyFindings(context, source))) ?? []);
  };

  add(null, job.findings);
  return withNodes(invocation, async (context) => {
    const fleet = await attempt('temporal-connection', null, () => openFleet(context));
    if (fleet?.workers === 0) add(null, [{ level: 'warning', rule: 'temporal-workers', ...fleet.absence }]);
    await fleet?.close();

    const unreached = new Set<string>();
    const reach = <Result>(
      rule: string,
      node: JobNode,
      connect: () => Promise<Result>,
    ): Promise<Result | undefined> =>
      attempt(rule, null, () =>
        connect().catch((thrown: unknown) => {
          unreached.add(node.name);
          const { kind, message, fix } = SyncError.from(thrown);
          throw job.nodes.length > 2 ? new SyncError(kind, `\`${node.name}\`: ${message}`, { fix }) : thrown;
        }),
      );
    const [found] = await Promise.all([
      Promise.all(
        job.pipelines.map(({ reader }) =>
          reach('source-connection', reader, () => streamsOf(context, reader)),
        ),
      ),
      ...writersOf(job.nodes).map((node) =>
        reach('destination-connection', node, () => connectWriter(context, node)),
      ),
    ]);
    const sources = found.flatMap((each) => each ?? []);
    const streams =
      (sources.length > 0 &&
        (await attempt('source-connection', null, () => Promise.resolve(chosenAmong(context, sources))))) ||
      [];
    const groups =
      unreached.size === 0 && streams.length > 0
        ? await attempt('destination', null, () => findGroups(context, streams))
        : undefined;
    await attempt('state', null, () =>
      withStore(state, { create: false }, async (store) => {
        for (const label of streams)
          await checkStream({ ...context, store }, label, unreached, groups?.get(label));
      }),
    );
    return { job: job.name, findings, accepted: [...accepted] };
  });
}
