import { basename, extname } from 'node:path';
import { matchesGlob } from '../plugin/helpers/glob.js';
import { parseLabel } from '../plugin/state/label.js';
import { compile, type Template } from './compile.js';
import { layerOf, merge, mergeLayers, readLayers } from './file/layers.js';
import { absolute } from './file/location.js';
import { type Issue, jobError, validate } from './issues.js';
import type { Definition, Job, Pipeline } from './job.js';
import { isPath, packageOf } from './plugins/external.js';
import { isBuiltIn } from './plugins/registry.js';
import { jobSchema } from './schema.js';
import { redactor, secretVariables } from './secrets/redact.js';
import type { SourceFile } from './source-file.js';
import { fill, type Variables } from './variables.js';

/** What commands that only need state know of a job. */
export type JobHeader = Pick<Job, 'name' | 'file' | 'state'>;

const headerSchema = jobSchema.pick({ name: true, state: true }).strip();

function templateOf(layers: SourceFile[], parameters: Variables): Template {
  const data = mergeLayers(layers);
  return { file: layers.at(-1)!.path, layers, data, variables: { ...process.env, ...parameters } };
}

function headerOf({ file, layers, data, variables }: Template): JobHeader {
  const issues: Issue[] = [];
  const filled = fill(merge({}, { name: data.name ?? null, state: data.state ?? null }), variables, issues);
  const header = validate(headerSchema, filled, issues);
  if (!header || issues.length > 0) throw jobError(issues, layers);
  return { name: header.name ?? basename(file, extname(file)), file, state: header.state };
}

/** Needs none of the variables that only the reader and writer use. */
export async function loadJobHeader(path: string, parameters: Variables = {}): Promise<JobHeader> {
  return headerOf(templateOf(await readLayers(absolute(path), parameters), parameters));
}

/** Reads and validates a job file. Throws one `refused` error that lists everything wrong with it. */
export async function loadJob(path: string, parameters: Variables = {}): Promise<Job> {
  return jobFromLayers(await readLayers(absolute(path), parameters), parameters);
}

export function jobFromLayers(layers: SourceFile[], parameters: Variables): Promise<Job> {
  return jobOf(templateOf(layers, parameters));
}

function revived({ files, data, code }: Definition, parameters: Variables): Template {
  const layers = files.map((path) => layerOf(path, data));
  return { ...templateOf(layers, parameters), data, code };
}

/** The job as it was loaded before, whatever its files hold by now. */
export function reviveJob(definition: Definition, parameters: Variables): Promise<Job> {
  return jobOf(revived(definition, parameters));
}

export function reviveJobHeader(definition: Definition, parameters: Variables): JobHeader {
  return headerOf(revived(definition, parameters));
}

function readersOf(pipelines: Pipeline[]): string[] {
  return pipelines.map(({ reader }) => reader.name).sort();
}

async function jobOf(template: Template): Promise<Job> {
  const header = headerOf(template);
  const { settings, context, channels, graph, pipelines, hooks } = await compile(template, header.name, []);
  const patterns = Object.keys(settings.streams);
  const readers = readersOf(pipelines);
  for (const pattern of patterns) {
    if (String(readersOf((await compile(template, header.name, [pattern])).pipelines)) !== String(readers))
      throw jobError(
        [{ path: ['streams', pattern], message: "must not add or remove the job's readers" }],
        template.layers,
      );
  }

  const plugins = [...graph.plugins, ...hooks];
  const outside = [...new Set(plugins.map(({ use }) => use))].filter((use) => !isBuiltIn(use));
  const { schedule, speed, threads, retry, dryRun } = settings;
  return {
    ...header,
    schedule,
    speed,
    threads,
    retry,
    dryRun,
    context,
    channels,
    pipelines,
    hooks,
    acceptLine: (rules) => acceptLine(template.layers.at(-1)!, rules),
    definition: { files: template.layers.map(({ path }) => path), data: template.data, code: template.code },
    nodes: graph.nodes,
    async pipeline(label) {
      const { node, stream } = parseLabel(label, readers);
      const matching = patterns.filter((each) => matchesGlob(stream, each) || matchesGlob(label, each));
      const all =
        matching.length > 0 ? (await compile(template, header.name, matching)).pipelines : pipelines;
      return { ...all.find(({ reader }) => reader.name === node)!, stream };
    },
    findings: template.layers.flatMap((layer) => layer.findings ?? []),
    files: [
      ...outside.filter(isPath),
      ...plugins.flatMap(({ plugin, options }) => plugin.files?.(options) ?? []),
    ],
    packages: outside.flatMap((use) => packageOf(use) ?? []),
    variables: template.variables,
    redact: redactor(fill(template.data, template.variables, []), [
      ...secretVariables(template.data, template.variables),
      ...plugins.flatMap(({ plugin, options }) => plugin.secrets?.(options) ?? []),
    ]),
  };
}

/** The end of a sentence that tells how to accept these rules, in the syntax of the job's own file. */
function acceptLine({ path, settingsKey, impliedRisks = [] }: SourceFile, accepted: string[]): string {
  const rules = accepted.filter((rule) => !impliedRisks.includes(rule));
  const isJson = settingsKey !== undefined || path.toLowerCase().endsWith('.json');
  const line = isJson
    ? `"accept": [${rules.map((rule) => `"${rule}"`).join(', ')}]`
    : `accept: [${rules.join(', ')}]`;
  return `put \`${line}\` in ${settingsKey ? `\`${settingsKey}\`` : 'the job'}.`;
}
