// Lists the nodes of a job, whether it has the short form (`reader`, `transform`, `writer`) or `nodes`.
import { basename, extname } from 'node:path';
import { isObject, type JsonObject } from '../../plugin/helpers/json.js';
import { READER_NODE } from '../../plugin/state/label.js';
import type { Issue } from '../issues.js';
import type { JobNode } from '../job.js';
import type { Path } from '../json-tree.js';
import { readerSettings } from '../schema.js';

/** A node as the file gives it. */
export interface DeclaredNode {
  name: string;
  at: Path;
  /** The kinds that the node's place in the graph allows, the most likely first. */
  kinds: JobNode['kind'][];
  inputs: string[];
  /** The node's keys that belong to the engine and not to the plugin. */
  common: string[];
}

const NAME = /^[A-Za-z_][\w-]*$/;
const BAD_NAME = 'must be named with letters, digits, _ and -, and start with a letter';
const MAX_NODES = 1000;
const READER_KEYS = ['inputs', ...Object.keys(readerSettings.shape)];

/** Gives the NODE of an input `NODE.OUTPUT`. */
export function nodeOf(input: string): string {
  return input.split('.', 1)[0]!;
}

/** Gives the OUTPUT of an input `NODE.OUTPUT`. It is empty unless the node is a router. */
export function outputOf(input: string): string {
  return input.slice(nodeOf(input).length + 1);
}

/** A step is named after its plugin, so that it keeps its state when others are added. */
function shortFormNodes({ reader, transform, writer }: JsonObject, issues: Issue[]): DeclaredNode[] {
  for (const [key, given] of Object.entries({ reader, writer }))
    if (given === undefined) issues.push({ path: [key], message: 'is missing' });

  const nodes: DeclaredNode[] = [
    { name: READER_NODE, at: ['reader'], kinds: ['reader'], inputs: [], common: [] },
  ];
  const append = (name: string, at: Path, kind: JobNode['kind']): void => {
    nodes.push({ name, at, kinds: [kind], inputs: [nodes.at(-1)!.name], common: [] });
  };
  (Array.isArray(transform) ? transform : []).forEach((step, index) => {
    const use = isObject(step) && typeof step.use === 'string' ? step.use : 'step';
    const base = basename(use, extname(use)).replace(/[^\w-]/g, '_');
    let name = base;
    for (let n = 2; name === 'writer' || nodes.some((each) => each.name === name); n++) name = `${base}-${n}`;
    append(name, ['transform', index], 'transform');
  });
  append('writer', ['writer'], 'writer');
  return nodes;
}

function graphNodes(data: JsonObject, nodes: JsonObject, issues: Issue[]): DeclaredNode[] {
  for (const key of ['reader', 'transform', 'writer'].filter((each) => data[each] !== undefined))
    issues.push({ path: [key], message: 'cannot stand beside `nodes`; make it one of them' });
  if (Object.keys(nodes).length === 0) issues.push({ path: ['nodes'], message: 'must not be empty' });

  const all = Object.entries(nodes).map(([name, node]) => {
    const given = isObject(node) ? [node.inputs].flat() : [];
    return { name, at: ['nodes', name], inputs: given.filter((each) => typeof each === 'string') };
  });
  const used = new Set(all.flatMap(({ inputs }) => inputs.map(nodeOf)));
  return all.map(({ name, at, inputs }): DeclaredNode => {
    if (!NAME.test(name)) issues.push({ path: at, message: BAD_NAME });
    if (inputs.length === 0) return { name, at, kinds: ['reader'], inputs, common: READER_KEYS };
    const kinds: DeclaredNode['kinds'] = used.has(name) ? ['transform', 'writer'] : ['writer', 'transform'];
    return { name, at, kinds, inputs, common: ['inputs'] };
  });
}

/** Lists a job's nodes. It accepts values of the wrong type, because the schema reports those. */
export function declaredNodes(data: JsonObject, issues: Issue[]): DeclaredNode[] {
  const key = data.nodes === undefined ? 'transform' : 'nodes';
  const given = data[key];
  if (typeof given === 'object' && Object.keys(given ?? {}).length > MAX_NODES) {
    issues.push({ path: [key], message: `has more than ${MAX_NODES} entries; split the job` });
    return [];
  }
  if (key === 'transform') return shortFormNodes(data, issues);
  return isObject(given) ? graphNodes(data, given, issues) : [];
}
