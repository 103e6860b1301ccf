// Checks and walks the connections between a job's nodes. This needs no plugin and no server.
import { type Issue, suggest } from '../issues.js';
import type { JobNode } from '../job.js';
import { type DeclaredNode, nodeOf } from './declared.js';

export interface Vertex extends DeclaredNode {
  /** Absent if the node's plugin or options are invalid. No further issue is then reported for the node. */
  kind?: JobNode['kind'];
  /** The outputs, if the node is a router. */
  outputs?: string[];
}

type Linked = Pick<JobNode, 'name' | 'inputs'>;

function inputProblem(input: string, vertices: readonly Vertex[]): string | undefined {
  const name = nodeOf(input);
  const source = vertices.find((each) => each.name === name);
  const names = vertices.map((each) => each.name);
  if (!source) return `which is no node; ${suggest(name, names, 'the nodes')}`;
  if (source.kind === 'writer') return 'which is a writer, and passes nothing on';
  if (!source.outputs) return source.kind && input !== name ? `but ${name} has only one output` : undefined;
  const outputs = source.outputs.map((output) => `${name}.${output}`);
  if (input === name) return `which has several outputs; choose from ${outputs.join(', ')}`;
  return outputs.includes(input) ? undefined : `which is no output; ${suggest(input, outputs, 'they')}`;
}

/**
 * Puts each node after its inputs. Reports each cycle, and leaves out the nodes that are in one or downstream of one.
 */
function sortTopologically<Node extends Vertex>(vertices: readonly Node[], issues: Issue[]): Node[] {
  const order: Node[] = [];
  const isAcyclic = new Map<Node, boolean>();
  const visit = (vertex: Node, trail: Node[]): boolean => {
    if (trail.includes(vertex)) {
      const cycle = [...trail.slice(trail.indexOf(vertex)), vertex].map(({ name }) => name).reverse();
      issues.push({ path: [...vertex.at, 'inputs'], message: `makes a cycle: ${cycle.join(' -> ')}` });
      return false;
    }
    if (!isAcyclic.has(vertex)) {
      const sources = vertices.filter(({ name }) => vertex.inputs.some((input) => nodeOf(input) === name));
      isAcyclic.set(vertex, sources.map((source) => visit(source, [...trail, vertex])).every(Boolean));
      if (isAcyclic.get(vertex)) order.push(vertex);
    }
    return isAcyclic.get(vertex)!;
  };
  for (const vertex of vertices) visit(vertex, []);
  return order;
}

/** Adds all that is wrong with the graph to `issues`, and gives its nodes, each after its inputs. */
export function checkGraph<Node extends Vertex>(vertices: readonly Node[], issues: Issue[]): Node[] {
  const used = new Set(vertices.flatMap(({ inputs }) => inputs.map(nodeOf)));
  for (const { name, at, kind, inputs } of vertices) {
    const path = at[0] === 'nodes' ? [...at, 'inputs'] : at;
    inputs.forEach((input, index) => {
      const problem = inputProblem(input, vertices);
      if (inputs.indexOf(input) < index) issues.push({ path, message: `takes from \`${input}\` twice` });
      else if (problem) issues.push({ path, message: `takes from \`${input}\`, ${problem}` });
    });
    const message = 'leads to no writer; name it in the `inputs` of another node, or remove it';
    if (kind && kind !== 'writer' && !used.has(name)) issues.push({ path: at, message });
  }
  return sortTopologically(vertices, issues);
}

/**
 * Gives the nodes that `source` feeds, directly or not. Each keeps only the inputs that come from `source`. `nodes`
 * must be sorted.
 */
export function downstream<Node extends Linked>(nodes: readonly Node[], source: string): Node[] {
  const reached = new Set([source]);
  return nodes.flatMap((node) => {
    const inputs = node.inputs.filter((input) => reached.has(nodeOf(input)));
    if (inputs.length === 0) return [];
    reached.add(node.name);
    return { ...node, inputs };
  });
}

/** Gives the named nodes and all nodes that feed them. `nodes` must be sorted. */
export function upstream<Node extends Linked>(nodes: readonly Node[], names: Iterable<string>): Node[] {
  const wanted = new Set(names);
  for (const { name, inputs } of nodes.toReversed())
    if (wanted.has(name)) for (const input of inputs) wanted.add(nodeOf(input));
  return nodes.filter(({ name }) => wanted.has(name));
}
