// Validates a job's merged data, and gives its settings, graph and hooks.
import { availableParallelism } from 'node:os';
import { isObject, type Json, type JsonObject } from '../plugin/helpers/json.js';
import { HOOK_EVENTS, type HookEvent } from '../plugin/hook.js';
import { COMMON_RISKS } from '../plugin/safety/risks.js';
import { merge } from './file/layers.js';
import { baseDirectory } from './file/location.js';
import { compileGraph, type Graph } from './graph/pipelines.js';
import { type Issue, refuseIfInvalid, suggest, validate } from './issues.js';
import type { Definition, Job, JobContext, JobHook, Pipeline } from './job.js';
import { type Path, valueIn } from './json-tree.js';
import { type ResolvedNode, resolveNode } from './plugins/registry.js';
import { hookSchema, type JobFile, jobSchema } from './schema.js';
import { fileRedactor } from './secrets/redact.js';
import type { SourceFile } from './source-file.js';
import { fill, type Variables } from './variables.js';

/** A job before its variables are filled. */
export interface Template extends Pick<Definition, 'code' | 'data'> {
  file: string;
  layers: SourceFile[];
  variables: Variables;
}

/** The keys of a hook, besides `use`, that belong to the engine and not to the plugin. */
export const HOOK_KEYS = ['timeout'];

/** The entries of a job's `hooks`, in the order in which they are called. */
export function declaredHooks({ hooks }: JsonObject): { event: HookEvent; at: Path; entry: Json }[] {
  return HOOK_EVENTS.flatMap((event) => {
    const given = (isObject(hooks) ? hooks[event] : undefined) ?? [];
    if (!Array.isArray(given)) return { event, at: ['hooks', event], entry: given };
    return given.map((entry, index) => ({ event, at: ['hooks', event, index], entry }));
  });
}

/** Validates each of a job's hooks, and returns those that are valid. */
export async function resolveHooks(
  filled: JsonObject,
  context: JobContext,
  issues: Issue[],
): Promise<JobHook[]> {
  const resolved: JobHook[] = [];
  for (const { event, at, entry } of declaredHooks(filled)) {
    const common = validate(hookSchema, entry, issues, at);
    const node = await resolveNode(['hook'], entry, issues, { at, context, common: HOOK_KEYS });
    if (common && node)
      resolved.push({ ...node, event, name: `${at.join('.')} (${node.use})`, timeout: common.timeout });
  }
  return resolved;
}

/** Reports each name that is not one of `risks`, in the job's own `accept` and in those of its reader nodes. */
function unknownRisks(job: JsonObject, graph: Graph, risks: string[]): Issue[] {
  const readers = job.nodes === undefined ? [] : graph.pipelines.map(({ reader }) => ['nodes', reader.name]);
  return [[], ...readers].flatMap((at: Path) =>
    [valueIn(job, at)?.accept].flat().flatMap((name, index): Issue[] => {
      if (typeof name !== 'string' || risks.includes(name)) return [];
      const hint = suggest(name, risks, 'the rules that this job can accept');
      return [{ path: [...at, 'accept', index], message: `is not a rule that can be accepted; ${hint}` }];
    }),
  );
}

interface Compiled {
  job: Pick<Job, 'context' | 'channels' | 'nodes' | 'pipelines' | 'hooks'>;
  settings: JobFile;
  plugins: ResolvedNode[];
}

/** Validates the job, after merging into it the entries of `streams` that `patterns` names. */
export async function compile(template: Template, name: string, patterns: string[]): Promise<Compiled> {
  const { file, code, layers, variables } = template;
  const overlays = template.data.streams as Record<string, JsonObject>;
  const data = patterns.reduce((merged, pattern) => merge(merged, overlays[pattern]!), template.data);

  const unfilled: Issue[] = [];
  const filled = fill(data, variables, unfilled) as JsonObject;
  const invalid: Issue[] = [];
  const parsed = validate(jobSchema, filled, invalid);
  const timeout = parsed?.retry.timeout ?? 0;
  const context = { job: name, directory: baseDirectory(file), ...(code && { code }), timeout };
  const graph = await compileGraph(data, filled, context, invalid);
  const pluginRisks = graph.plugins.flatMap(({ plugin }) => plugin.risks ?? []);
  const risks = [...new Set([...COMMON_RISKS, ...pluginRisks])].sort();
  // An invalid node has no plugin, so the list of risks is complete only if all nodes are valid.
  if (invalid.length === 0) invalid.push(...unknownRisks(filled, graph, risks));
  const hooks = await resolveHooks(filled, context, invalid);
  const cron = parsed?.schedule?.cron;
  const badCron = cron !== undefined && (await import('./cron.js')).cronProblem(cron);
  if (badCron) invalid.push({ path: ['schedule', 'cron'], message: badCron });

  // If a variable is not set, report only that, and not also that its value is invalid.
  const blocked = new Set(unfilled.map(({ path }) => path.join()));
  const reported = invalid.filter(({ path }) => !blocked.has(path.join()));
  // A plugin's message may quote an option, and the job has no redactor yet.
  const redact = fileRedactor(data, variables);
  const issues = [...unfilled, ...reported.map(({ path, message }) => ({ path, message: redact(message) }))];
  refuseIfInvalid(issues, layers, patterns.length > 0 ? ['streams', patterns.at(-1)!] : []);

  const settings = parsed!;
  const channels = settings.channels ?? Math.min(4, availableParallelism());
  const pipelines = graph.pipelines.map(({ own, ...pipeline }): Pipeline => {
    const { incremental, deletes, audit, errorLimit, accept, allowResend, retry } = { ...settings, ...own };
    return {
      ...pipeline,
      incremental: incremental ?? undefined,
      deletes: deletes ?? undefined,
      audit: audit ?? undefined,
      errorLimit: errorLimit ?? {},
      risks,
      accept: accept ?? [],
      allowResend: allowResend ?? false,
      channels,
      setsChannels: settings.channels !== undefined,
      retry,
    };
  });
  const job = { context, channels, nodes: graph.nodes, pipelines, hooks };
  return { job, settings, plugins: [...graph.plugins, ...hooks] };
}
