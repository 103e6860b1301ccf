import { SyncError } from '../../plugin/errors.js';
import { pluralize } from '../../plugin/helpers/text.js';
import { publicCursor, savedDisclosure } from '../../state/store/disclosure.js';
import { loadStream } from '../../state/store/revisions.js';
import type { Request } from '../../state/rules/window.js';
import { StreamRun } from './stream-run.js';
import { disclosureOf } from '../inspect/hiding/hidden-keys.js';
import type { Group } from '../scripts/groups.js';
import { inspect, type Inspection, type InspectOptions } from '../inspect/inspect.js';
import { requestOf } from '../plan/planner.js';
import { listRejects, retryRejects } from './rejects.js';
import { emptyStreamResult, outcomeOf, formatProblem, type StreamResult } from '../runtime/result.js';
import type { Coordinator } from './coordinator.js';

/** What a command does with a stream that has passed its checks. */
export type StreamWork = (delivery: StreamRun, request: Request) => Promise<void>;

/** Never rejects: a stream that fails must not hold back the others. */
export async function runStream(
  coordinator: Coordinator,
  name: string,
  work: StreamWork,
  group?: Group,
): Promise<StreamResult> {
  const result = emptyStreamResult(name);
  let touched = false;
  try {
    const inspection = await examine(coordinator, result, { group, afterPreSql: true });
    admit(coordinator, inspection);
    touched = true;
    await coordinator.beforeRead();
    await deliver(coordinator, inspection, result, work);
  } catch (error) {
    settle(coordinator, result, error, touched);
  }
  return result;
}

/** Inspects a stream, and enters in its result what even a refusal shows. */
export async function examine(
  coordinator: Coordinator,
  result: StreamResult,
  options: InspectOptions,
): Promise<Inspection> {
  const { job, store, stop } = coordinator;
  const { reader, stream } = await job.pipeline(result.stream);
  const { key, state } = await loadStream(store, { job: job.name, node: reader.name, stream });
  // Until the stream is inspected, only the last run tells whether a step hides the cursor.
  result.watermark = result.previousWatermark = publicCursor(
    state.watermark,
    await savedDisclosure(store, key),
  );
  stop.throwIfAborted();
  const inspection = await inspect(coordinator, result.stream, options);
  result.watermark = result.previousWatermark = publicCursor(state.watermark, disclosureOf(inspection));
  result.destination = inspection.targets.map(({ destination }) => destination.endpoint.name).join(', ');
  result.accepted = inspection.accepted;
  if (inspection.findings.every(({ level }) => level !== 'fatal'))
    await coordinator.executor.enlist?.(inspection);
  return inspection;
}

/** Throws unless the stream has passed its checks, and can do what the command asks. */
export function admit({ options }: Coordinator, inspection: Inspection): void {
  const fatal = inspection.findings.filter((finding) => finding.level === 'fatal');
  if (fatal.length > 0) throw SyncError.refused(fatal.map(formatProblem).join('\n'));
  requestOf(options, inspection);
}

export async function deliver(
  coordinator: Coordinator,
  inspection: Inspection,
  result: StreamResult,
  work: StreamWork,
): Promise<void> {
  const delivery = await StreamRun.begin(coordinator, inspection, result);
  try {
    for (const finding of inspection.findings) delivery.warn(formatProblem(finding));
    await work(delivery, requestOf(coordinator.options, inspection));
  } finally {
    await delivery.end();
    result.watermark = publicCursor(delivery.state.watermark, disclosureOf(inspection));
    result.unresolvedRejects = delivery.deadLetters.unresolved.length;
  }
}

/** Ends a stream's result with `error`. Once something was `touched`, no failure counts as a refusal. */
export function settle(
  { job, stop, observer }: Coordinator,
  result: StreamResult,
  error: unknown,
  touched: boolean,
): void {
  Object.assign(result, outcomeOf(error, stop, job.redact));
  if (touched && result.errorKind === 'refused') result.errorKind = 'permanent';
  observer.log('debug', job.redact(String((error as Error).stack)), { stream: result.stream });
}

/** `sync rejects retry`. It fails if any document is rejected again. */
export const redeliver: StreamWork = async (delivery) => {
  await retryRejects(delivery, delivery.deadLetters.unresolved);
  const left = delivery.deadLetters.unresolved;
  if (left.length === 0) return;
  throw new SyncError(
    'permanent',
    `${pluralize(left.length, 'document')} rejected again.${listRejects(delivery, left)}`,
    {
      fix: 'Correct the documents or the table, or give them up with `sync rejects dismiss`.',
    },
  );
};
