// Validates a job's merged data, and gives its settings, graph and hooks.
import { availableParallelism } from 'node:os';
import type { JsonObject } from '../plugin/helpers/json.js';
import { COMMON_RISKS } from '../plugin/safety/risks.js';
import { merge } from './file/layers.js';
import { baseDirectory } from './file/location.js';
import { compileGraph, type Graph } from './graph/pipelines.js';
import { resolveHooks } from './hooks.js';
import { suggest, type Issue, jobError, validate } from './issues.js';
import type { Definition, Job, Pipeline } from './job.js';
import { type Path, valueIn } from './json-tree.js';
import { type JobFile, jobSchema } from './schema.js';
import type { SourceFile } from './source-file.js';
import { fill, type Variables } from './variables.js';

/** A job before its variables are filled. */
export interface Template extends Pick<Definition, 'code'> {
  file: string;
  layers: SourceFile[];
  data: JsonObject;
  variables: Variables;
}

type Compiled = Pick<Job, 'context' | 'channels' | 'pipelines' | 'hooks'> & {
  settings: JobFile;
  graph: Graph;
};

/** Validates the job, after merging into it the entries of `streams` that `patterns` names. */
export async function compile(template: Template, name: string, patterns: string[]): Promise<Compiled> {
  const overlays = template.data.streams as Record<string, JsonObject>;
  const data = patterns.reduce((merged, pattern) => merge(merged, overlays[pattern]!), template.data);

  const unfilled: Issue[] = [];
  const filled = fill(data, template.variables, unfilled) as JsonObject;
  const invalid: Issue[] = [];
  const settings = validate(jobSchema, filled, invalid);
  const context = {
    job: name,
    directory: baseDirectory(template.file),
    ...(template.code && { code: template.code }),
    timeout: settings?.retry.timeout ?? 0,
  };
  const graph = await compileGraph(data, filled, context, invalid);
  const risks = acceptableRisks(graph);
  // An invalid node has no plugin, so the list of risks is complete only if all nodes are valid.
  if (invalid.length === 0) invalid.push(...unknownRisks(filled, graph, risks));
  const hooks = await resolveHooks(filled.hooks, invalid, context);
  const cron = settings?.schedule?.cron;
  const badCron = cron !== undefined && (await import('./cron.js')).cronProblem(cron);
  if (badCron) invalid.push({ path: ['schedule', 'cron'], message: badCron });

  // If a variable is not set, report only that, and not also that its value is invalid.
  const blocked = new Set(unfilled.map((issue) => issue.path.join()));
  const issues = [...unfilled, ...invalid.filter((issue) => !blocked.has(issue.path.join()))];
  if (!settings || issues.length > 0 || template.layers.some(({ mistakes }) => mistakes?.length)) {
    const within = patterns.slice(-1).flatMap((pattern) => ['streams', pattern]);
    throw jobError(
      issues.map((issue) => ({ ...issue, path: [...within, ...issue.path] })),
      template.layers,
    );
  }

  const channels = settings.channels ?? Math.min(4, availableParallelism());
  const pipelines = graph.pipelines.map(({ own, ...pipeline }): Pipeline => {
    const { incremental, deletes, errorLimit, accept, allowResend, retry } = { ...settings, ...own };
    return {
      ...pipeline,
      incremental: incremental ?? undefined,
      deletes: deletes ?? undefined,
      errorLimit: errorLimit ?? {},
      risks,
      accept: accept ?? [],
      allowResend: allowResend ?? false,
      channels,
      setsChannels: settings.channels !== undefined,
      retry,
    };
  });
  return { settings, context, channels, graph, pipelines, hooks };
}

/** The rules that a job with these plugins can accept. */
function acceptableRisks({ plugins }: Graph): string[] {
  return [...new Set([...COMMON_RISKS, ...plugins.flatMap(({ plugin }) => plugin.risks ?? [])])].sort();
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
