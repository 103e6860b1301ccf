// Loads the plugins of a job's nodes, and builds one pipeline for each reader.
import { SyncError } from '../../plugin/errors.js';
import type { JsonObject } from '../../plugin/helpers/json.js';
import type { Transform } from '../../plugin/transform.js';
import { type Issue, validate } from '../issues.js';
import type { FlowNode, JobContext, JobNode, Pipeline } from '../job.js';
import { valueIn, withoutKeys } from '../json-tree.js';
import { isBuiltIn, type ResolvedNode, resolveNode } from '../plugins/registry.js';
import { readerSettings, type ReaderSettings } from '../schema.js';
import { type DeclaredNode, declaredNodes } from './declared.js';
import { traceShapes } from './shapes.js';
import { checkGraph, downstream, type Vertex } from './topology.js';

type Resolved = Vertex & Partial<ResolvedNode<JobNode['kind']>>;

export interface Graph {
  nodes: JobNode[];
  /** `own` holds the settings that the reader's node overrides. */
  pipelines: (Pick<Pipeline, 'reader' | 'manyStreams' | 'flow'> & { own: ReaderSettings })[];
  plugins: ResolvedNode[];
}

async function resolveDeclared(
  node: DeclaredNode,
  filled: JsonObject,
  context: JobContext,
  issues: Issue[],
): Promise<Resolved> {
  const { at, kinds, common } = node;
  const found: Issue[] = [];
  const resolved = await resolveNode(kinds, valueIn(filled, at), found, { at, context, common });
  const lacksInputs = at[0] === 'nodes' && node.inputs.length === 0;
  for (const issue of found) {
    const isMisplaced = lacksInputs && / is a (transform|writer)/.test(issue.message);
    issues.push(isMisplaced ? { ...issue, message: `${issue.message}, and needs \`inputs\`` } : issue);
  }
  if (!resolved) return node;
  const { plugin, options } = resolved;
  const outputs = plugin.kind === 'transform' ? plugin.outputs?.(options) : undefined;
  return { ...node, ...resolved, kind: plugin.kind, outputs };
}

function findFilter({ use, plugin }: Resolved, settings: JsonObject): JobNode['filter'] {
  if (!plugin || plugin.kind === 'writer') return undefined;
  const given = Object.keys(settings).filter((key) => key !== 'use');
  const possible =
    plugin.kind === 'transform' ? (plugin.possibleFilterOptions ?? (isBuiltIn(use!) ? [] : given)) : [];
  const keys = (plugin.filterOptions ?? possible).filter((key) => given.includes(key)).sort();
  if (keys.length === 0) return undefined;
  const options = Object.fromEntries(keys.map((key) => [key, settings[key]!]));
  return { options, isCertain: plugin.filterOptions !== undefined };
}

/** Adds to `issues` every error that can be found without a server. The result is valid only if there is none. */
export async function compileGraph(
  data: JsonObject,
  filled: JsonObject,
  context: JobContext,
  issues: Issue[],
): Promise<Graph> {
  const resolved: Resolved[] = [];
  for (const node of declaredNodes(filled, issues))
    resolved.push(await resolveDeclared(node, filled, context, issues));
  const ordered = checkGraph(resolved, issues);

  const transforms = new Map<string, Transform>();
  for (const { name, at, plugin, options } of ordered) {
    try {
      if (plugin?.kind === 'transform') transforms.set(name, await plugin.create(options, context));
    } catch (error) {
      const { message, fix = '' } = SyncError.from(error);
      issues.push({ path: at, message: `cannot be used: ${message} ${fix}`.trim() });
    }
  }

  const used = new Set(ordered.flatMap(({ inputs }) => inputs));
  const nodes = ordered.map((node) => {
    const { name, at, kind, kinds, inputs, outputs = [], common, plugin, options } = node;
    const settings = withoutKeys(valueIn(data, at) ?? {}, common);
    const optional = (plugin?.kind === 'transform' ? plugin.optionalOutputs : undefined) ?? [];
    const needs = plugin?.kind === 'reader' ? undefined : plugin?.needs?.(options);
    return {
      name,
      kind: kind ?? kinds[0]!,
      spec: { settings, context },
      inputs,
      isLocal: plugin?.isLocal ?? false,
      filter: findFilter(node, settings),
      needs: needs ?? [],
      unusedOutputs: outputs.filter((output) => !optional.includes(output) && !used.has(`${name}.${output}`)),
    };
  });
  const flows = new Map(
    nodes.filter(({ kind }) => kind === 'reader').map((reader) => [reader, downstream(nodes, reader.name)]),
  );
  const countReaders = (name: string): number =>
    [...flows.values()].filter((flow) => flow.some((node) => node.name === name)).length;
  const declared = (name: string): Resolved => ordered.find((each) => each.name === name)!;

  const pipelines = [...flows].map(([reader, flow]) => {
    const { at, plugin, options } = declared(reader.name);
    // The source's fields are not known yet, so this checks only the fields that the steps remove or set.
    for (const { node, message } of traceShapes(reader.name, { key: [] }, flow, transforms).unmet)
      issues.push({ path: declared(node).at, message });
    return {
      reader,
      manyStreams: plugin?.kind === 'reader' && (plugin.manyStreams?.(options) ?? false),
      flow: flow.map((node): FlowNode => ({ ...node, manyReaders: countReaders(node.name) > 1 })),
      own: (at[0] === 'nodes' ? validate(readerSettings, valueIn(filled, at), issues, at) : undefined) ?? {},
    };
  });
  const plugins = ordered.filter((node): node is Resolved & ResolvedNode => node.plugin !== undefined);
  return { nodes, pipelines, plugins };
}
