// A job's logical graph and its physical one, as text and as Mermaid.
import type { ExplainedPlan, PlanResult } from '../../engine/commands/plan.js';
import { nodeOf, outputOf } from '../../job/graph/declared.js';
import { pluralize } from '../../plugin/helpers/text.js';
import { table } from './format.js';

type Chain = ExplainedPlan['chain'];

/** `output` names a router's output, and is empty for other nodes. */
function listEdges(nodes: Chain): { from: string; output: string; to: string }[] {
  return nodes.flatMap(({ name, inputs }) =>
    inputs.map((input) => ({ from: nodeOf(input), output: outputOf(input), to: name })),
  );
}

export function formatLogicalGraph(nodes: PlanResult['nodes']): string {
  const edges = listEdges(nodes);
  const rows = nodes.map(({ name, kind, use, inputs }) => {
    const out = edges.filter(({ from }) => from === name);
    const dispatch = [
      inputs.length > 1 && 'merges',
      out.some(({ output }) => output) && 'routes',
      new Set(out.map(({ output }) => output)).size < out.length && 'broadcasts',
    ].filter(Boolean);
    const targets = out.map(({ output, to }) => (output ? `${to} (${output})` : to));
    return [name, `${use} ${kind}`, out.length > 0 ? `-> ${targets.join(', ')}` : '', dispatch.join(', ')];
  });
  return table(rows, '  ');
}

/** "eu -> channel -> mask -> { warehouse, archive }". What follows a node that merges is shown once. */
export function formatChain(chain: Chain): string {
  const edges = listEdges(chain);
  const shown = new Set<string>();
  const after = (name: string): string => {
    if (shown.has(name)) return '';
    shown.add(name);
    const next = edges
      .filter(({ from }) => from === name)
      .map(({ output, to }) => `${output && `${output}: `}${to}${after(to)}`);
    return next.length > 1 ? ` -> { ${next.join(', ')} }` : next.map((each) => ` -> ${each}`).join('');
  };
  return `${chain[0]!.name} -> channel${after(chain[0]!.name)}`;
}

/** Escapes every character that could end a Mermaid label, or start markup in it. */
function label(text: string): string {
  return `"${text.replace(/[^\p{L}\d ,./()_-]/gu, (char) => `#${char.codePointAt(0)!};`)}"`;
}

/** Nodes get numbers for ids, since a name such as `end` would be taken for a keyword. */
function diagram(nodes: Chain, prefix: string, labels: string[]): string[] {
  const id = (name: string): string => prefix + String(nodes.findIndex((node) => node.name === name));
  const arrow = (output: string): string => (output ? `-->|${label(output)}|` : '-->');
  return [
    ...labels.map((text, index) => `${prefix}${index}[${label(text)}]`),
    ...listEdges(nodes).map(({ from, output, to }) => `${id(from)} ${arrow(output)} ${id(to)}`),
  ];
}

function subgraph(id: string, title: string, lines: string[]): string[] {
  return [`subgraph ${id}[${label(title)}]`, ...['direction LR', ...lines].map((line) => `  ${line}`), 'end'];
}

export function mermaid({ nodes, streams }: PlanResult): string {
  const labels = nodes.map(({ name, use }) => `${name} (${use})`);
  const logical = diagram(nodes, 'n', labels);
  const physical = streams.flatMap((plan, number) => {
    if (plan.kind === null) return [];
    const { stream, tasks, channels, chain } = plan;
    const title = `${stream}, ${pluralize(tasks.length, 'task')}, ${Math.min(channels, tasks.length)} at once`;
    const names = chain.map(({ name }) => name);
    return subgraph(`s${number}`, title, diagram(chain, `s${number}n`, names));
  });
  const lines = [...subgraph('logical', 'logical', logical), ...subgraph('physical', 'physical', physical)];
  return ['flowchart TB', ...lines.map((line) => `  ${line}`)].join('\n');
}
