// Loads a job: reads its files, merges them, and compiles the result.
import { basename, extname } from 'node:path';
import { matchesGlob } from '../plugin/helpers/glob.js';
import { parseLabel } from '../plugin/state/label.js';
import { compile, type Template } from './compile.js';
import { layerFromData, merge, mergeLayers, readLayers } from './file/layers.js';
import { absoluteLocation, baseDirectory } from './file/location.js';
import { describeSyntax } from './file/syntax.js';
import { type Issue, jobError, validate } from './issues.js';
import type { Definition, Job, Pipeline } from './job.js';
import { jobSchema } from './schema.js';
import { redactor, secretVariables } from './secrets/redact.js';
import type { SourceFile } from './source-file.js';
import { fill, type Variables, withSecretFiles } from './variables.js';

/** The part of a job that the commands for its state need. */
export type JobHeader = Pick<Job, 'name' | 'file' | 'state' | 'definition' | 'variables' | 'context'>;

/** How long such a command waits for a server. It may hold the state file meanwhile, for which others wait 30 seconds. */
const HEADER_TIMEOUT = 20_000;

const headerSchema = jobSchema.pick({ name: true, state: true }).strip();

function buildTemplate(layers: SourceFile[], parameters: Variables, data = mergeLayers(layers)): Template {
  return { file: layers.at(-1)!.path, layers, data, variables: { ...process.env, ...parameters } };
}

function parseHeader({ file, layers, data, code, variables }: Template): JobHeader {
  const issues: Issue[] = [];
  const filled = fill(merge({}, { name: data.name ?? null, state: data.state ?? null }), variables, issues);
  const header = validate(headerSchema, filled, issues);
  if (!header || issues.length > 0) throw jobError(issues, layers);
  const name = header.name ?? basename(file, extname(file));
  return {
    name,
    file,
    state: header.state,
    definition: { files: layers.map(({ path }) => path), data, code },
    variables,
    context: { job: name, directory: baseDirectory(file), ...(code && { code }), timeout: HEADER_TIMEOUT },
  };
}

/** Loads only the job's name and state settings, so the variables of its reader and writer need not be set. */
export async function loadJobHeader(path: string, parameters: Variables = {}): Promise<JobHeader> {
  return parseHeader(buildTemplate(await readLayers(absoluteLocation(path), parameters), parameters));
}

/** Reads and validates a job file. Throws one `refused` error that lists everything wrong with it. */
export async function loadJob(path: string, parameters: Variables = {}): Promise<Job> {
  return jobFromLayers(await readLayers(absoluteLocation(path), parameters), parameters);
}

export function jobFromLayers(layers: SourceFile[], parameters: Variables): Promise<Job> {
  return buildJob(buildTemplate(layers, parameters));
}

function reviveTemplate({ files, data, code }: Definition, parameters: Variables): Template {
  const layers = files.map((path) => layerFromData(path, data));
  return { ...buildTemplate(layers, parameters, data), code };
}

/** Builds a job again from its definition. The files are not read, so later changes to them have no effect. */
export function reviveJob(definition: Definition, parameters: Variables): Promise<Job> {
  return buildJob(reviveTemplate(definition, parameters));
}

export function reviveJobHeader(definition: Definition, parameters: Variables): JobHeader {
  return parseHeader(reviveTemplate(definition, parameters));
}

async function buildJob(given: Template): Promise<Job> {
  const template = { ...given, variables: withSecretFiles(given.data, given.variables) };
  const { layers, data, variables } = template;
  const header = parseHeader(template);
  const { job, settings, plugins } = await compile(template, header.name, []);
  const pipelinesFor = async (patterns: string[]): Promise<Pipeline[]> =>
    patterns.length > 0 ? (await compile(template, header.name, patterns)).job.pipelines : job.pipelines;
  const readerNames = (pipelines: Pipeline[]): string[] => pipelines.map(({ reader }) => reader.name).sort();

  const patterns = Object.keys(settings.streams);
  const readers = readerNames(job.pipelines);
  for (const pattern of patterns) {
    const issue = { path: ['streams', pattern], message: "must not add or remove the job's readers" };
    if (String(readerNames(await pipelinesFor([pattern]))) !== String(readers))
      throw jobError([issue], layers);
  }

  const { schedule, speed, threads, retry, dryRun } = settings;
  return {
    ...header,
    ...job,
    schedule,
    speed,
    threads,
    retry,
    dryRun,
    ...describeSyntax(layers.at(-1)!),
    async pipeline(label) {
      const { node, stream } = parseLabel(label, readers);
      const matching = patterns.filter((each) => matchesGlob(stream, each) || matchesGlob(label, each));
      return { ...(await pipelinesFor(matching)).find(({ reader }) => reader.name === node)!, stream };
    },
    findings: layers.flatMap((layer) => layer.findings ?? []),
    redact: redactor(fill(data, variables, []), [
      ...secretVariables(data, variables),
      ...plugins.flatMap(({ plugin, options }) => plugin.secrets?.(options) ?? []),
    ]),
  };
}
