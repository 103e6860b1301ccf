import type { JobNode } from '../../job/job.js';
import type { Finding } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import { planIn, planToFinish } from '../../state/rules/commit.js';
import { cursorJson } from '../../state/cursor/cursor-text.js';
import { mustEndFirst } from '../../state/rules/load-cycle.js';
import type { Plan } from '../../state/schema.js';
import { fatalFinding } from './check.js';
import { connect } from '../inspect/connect.js';
import type { Context } from '../runtime/context.js';
import { findGroups, type Group, statementsOf } from '../scripts/groups.js';
import { inspect, standingOf } from '../inspect/inspect.js';
import { historyFindings } from '../inspect/change-log.js';
import { channelsOf, documentsLeft, makePlan, requestOf, windowOf } from '../plan/planner.js';
import { type Invocation, withNodesAndFleet, withStore } from './run.js';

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
  /** How many of them run at once. */
  channels: number;
  /** The nodes that each of them runs in one thread, the reader first. */
  chain: Pick<JobNode, 'name' | 'inputs'>[];
  /** In their order: preSql, what the table needs, and postSql. */
  statements: string[];
}

export interface PlanResult {
  job: string;
  /** The logical graph. Each node comes after its inputs. */
  nodes: (Pick<JobNode, 'name' | 'kind' | 'inputs'> & { use: string })[];
  /** About the job file itself. */
  findings: Finding[];
  /** A stream that cannot be inspected has findings only. */
  streams: ({ stream: string; findings: Finding[] } & (ExplainedPlan | { kind: null }))[];
}

/** What the next run would do. Changes nothing. */
export function planJob(invocation: Invocation): Promise<PlanResult> {
  const { job, state, stop } = invocation;
  return withNodesAndFleet(invocation, async (context) => {
    const names = await connect(context);
    const groups = await findGroups(context, names);
    return withStore(state, { create: false }, async (store) => {
      const streams: PlanResult['streams'] = [];
      for (const stream of names) {
        const { findings, ...plan } = await explain({ ...context, store }, stream, groups.get(stream)).catch(
          (error: unknown) => {
            stop.throwIfAborted();
            return { kind: null, findings: [fatalFinding('stream', error)] };
          },
        );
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
  });
}

async function explain(
  context: Context,
  name: string,
  group?: Group,
): Promise<ExplainedPlan & { findings: Finding[] }> {
  const inspection = await inspect(context, name, { group });
  const { state, pipeline, reader, stream, targets, surveyed, findings } = inspection;
  const request = requestOf(context.options, inspection);
  const unfinished = planIn(state, 'backfill') ?? planToFinish(state, request);
  const plan = unfinished ?? (await makePlan(context, inspection, state, request, surveyed));

  const tasks: ExplainedPlan['tasks'] = [];
  for (const task of plan.tasks.filter((each) => !each.done && !plan.span)) {
    const how = (await reader.explain?.(stream.name, task)) ?? { query: null, index: null };
    tasks.push({ phase: task.phase, estimatedDocuments: Math.max(0, task.estimate - task.read), ...how });
  }
  const script = (kind: 'preSql' | 'postSql', note = ''): string[] =>
    (group ? statementsOf(group, kind, [name]) : []).map(
      ({ statement }) => `-- ${kind}${note}\n${context.job.redact(statement)}`,
    );
  const resumes = state.round !== undefined && !mustEndFirst([standingOf(inspection)]);
  return {
    source: stream.source.name,
    destination: targets.map(({ destination }) => destination.endpoint.name).join(', '),
    kind: plan.kind,
    resumed: unfinished !== undefined,
    watermark: cursorJson(state.watermark),
    window: windowOf(plan),
    estimatedDocuments: documentsLeft(plan),
    tasks,
    channels: channelsOf(context, inspection),
    chain: [pipeline.reader, ...pipeline.flow].map((node) => ({ name: node.name, inputs: node.inputs })),
    statements: [
      ...script('preSql', resumes ? ', which has run and is not repeated' : ''),
      ...targets.flatMap(({ destination }) => destination.statements),
      ...script('postSql', state.round ? ', which is owed' : ''),
    ],
    findings: [...findings, ...(plan.span ? await historyFindings(context, inspection) : [])],
  };
}
