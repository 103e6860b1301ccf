import { hasSecretFilter, type JobNode } from '../../job/job.js';
import { fileRedactor, HIDDEN } from '../../job/secrets/redact.js';
import type { ColumnListing } from '../../plugin/columns.js';
import { type Finding, SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import { cursorJson } from '../../state/cursor/cursor-text.js';
import { documentsLeft, findPlan, planToFinish } from '../../state/rules/commit.js';
import type { Plan } from '../../state/schema.js';
import { checkSavedToken } from '../inspect/change-log.js';
import { inspect } from '../inspect/inspect.js';
import { destinationNames, type Inspection } from '../inspect/inspection.js';
import { channelsFor, makePlan, parseRequest, windowOf } from '../plan/planner.js';
import { findStep } from '../run/load-step.js';
import { fatalFinding, isFatal } from '../runtime/findings.js';
import { retryReadOnly } from '../runtime/retry.js';
import { readOnlyPlugins } from './dry-run.js';
import { type Invocation, type Session, withSession } from './session.js';

export interface ListedTable extends ColumnListing {
  /** The writer's node. */
  writer: string;
  name: string;
}

export interface ExplainedPlan {
  source: string;
  destination: string;
  kind: Plan['kind'];
  /** Whether this is unfinished work, which the run would finish before it catches up. */
  resumed: boolean;
  watermark: Json;
  window: { from: Json; to: Json; bound: Json };
  estimatedDocuments: number;
  tasks: { phase: number; estimatedDocuments: number; query: string | null; index: string | null }[];
  /** How many tasks run at once. */
  channels: number;
  /** The nodes that each task runs in one thread, the reader first. */
  chain: Pick<JobNode, 'name' | 'inputs'>[];
  /** One for each writer that can list its columns. */
  tables: ListedTable[];
  /** In order: preSql, the statements that create or alter the tables, and postSql. */
  statements: string[];
}

export interface PlanResult {
  job: string;
  /** The logical graph. Each node comes after its inputs. */
  nodes: (Pick<JobNode, 'name' | 'kind' | 'inputs'> & { use: string })[];
  /** The findings about the job file itself. */
  findings: Finding[];
  /** A stream that cannot be inspected has findings only. */
  streams: ({ stream: string; findings: Finding[] } & (ExplainedPlan | { kind: null }))[];
}

/** What the next run would do. Changes nothing. */
export function planJob(invocation: Invocation): Promise<PlanResult> {
  const { job, stop } = invocation;
  return withSession(invocation, { writes: false }, async (session) => {
    const streams: PlanResult['streams'] = [];
    for (const stream of session.labels) {
      const { findings, ...plan } = await explain(session, stream).catch((error: unknown) => {
        stop.throwIfAborted();
        return { kind: null, findings: [fatalFinding('stream', error)] };
      });
      streams.push({
        stream,
        ...plan,
        findings: findings.map((each) => ({ ...each, message: job.redact(each.message) })),
      });
    }
    const nodes = job.nodes.map(({ name, kind, inputs, spec }) => ({
      name,
      kind,
      use: spec.settings.use as string,
      inputs,
    }));
    return { job: job.name, nodes, findings: job.findings, streams };
  });
}

async function listTables({ targets, retryPolicy, findings }: Inspection): Promise<ListedTable[]> {
  const tables: ListedTable[] = [];
  for (const { node, destination } of targets) {
    const listing = await retryReadOnly(retryPolicy, async () => destination.listColumns?.()).catch(
      (error: unknown) => {
        // A stream that is refused may have no listing. Its findings say why.
        if (findings.some(isFatal) && SyncError.from(error).kind !== 'transient') return undefined;
        throw error;
      },
    );
    if (listing) tables.push({ writer: node.name, name: destination.endpoint.name, ...listing });
  }
  return tables;
}

async function explain(
  { context, groups, executor, executorCheck }: Session,
  label: string,
): Promise<ExplainedPlan & { findings: Finding[] }> {
  const step = findStep(groups, label);
  const inspection = await inspect({ ...context, plugins: readOnlyPlugins(context.plugins) }, label, {
    loadStep: step.describe?.(label, false),
    executorCheck,
  });
  const { state, pipeline, reader, stream, targets, survey, findings } = inspection;
  const request = parseRequest(context.options, inspection);
  const unfinished = findPlan(state, 'backfill') ?? planToFinish(state, request);
  const channels = channelsFor(inspection, executor);
  const plan = unfinished ?? (await makePlan(inspection, { state, request, channels, survey }));

  const tasks: ExplainedPlan['tasks'] = [];
  for (const task of plan.tasks.filter((each) => !each.done && !plan.span)) {
    const how = (await reader.explain?.(stream.name, task)) ?? { query: null, index: null };
    // A reader may spell a secret in a way that redacting would miss, so the whole query is hidden.
    const query = how.query !== null && hasSecretFilter(pipeline.reader) ? HIDDEN : how.query;
    tasks.push({
      phase: task.phase,
      estimatedDocuments: Math.max(0, task.estimate - task.read),
      ...how,
      query,
    });
  }
  const { before = [], after = [] } = step.explain?.(inspection) ?? {};
  const statements = targets.flatMap(({ destination }) => destination.statements);
  const redact = fileRedactor(context.job.definition.data, context.job.variables);
  return {
    source: stream.source.name,
    destination: destinationNames(targets),
    kind: plan.kind,
    resumed: unfinished !== undefined,
    watermark: cursorJson(state.watermark),
    window: windowOf(plan),
    estimatedDocuments: documentsLeft(plan),
    tasks,
    channels,
    chain: [pipeline.reader, ...pipeline.flow].map((node) => ({ name: node.name, inputs: node.inputs })),
    tables: await listTables(inspection),
    statements: [...before, ...statements.map(redact), ...after],
    findings: [...findings, ...(plan.span ? await checkSavedToken(inspection) : [])],
  };
}
