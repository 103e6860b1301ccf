// The job key `accept`: which rules it may name, and how a refusal spells it.
import type { JsonObject } from '../plugin/helpers/json.js';
import { COMMON_RISKS } from '../plugin/safety/risks.js';
import { valueIn } from './graph/declared.js';
import { guessing, type Issue } from './issues.js';
import type { Graph } from './graph/pipelines.js';
import type { Path, SourceFile } from './file/native.js';

/** The rules that a job with these plugins can accept. */
export function risksOf({ plugins }: Graph): string[] {
  return [...new Set([...COMMON_RISKS, ...plugins.flatMap(({ plugin }) => plugin.risks ?? [])])].sort();
}

/** Reports each name that is not one of `risks`, in the job's own `accept` and in those of its reader nodes. */
export function unknownRisks(job: JsonObject, graph: Graph, risks: string[]): Issue[] {
  const readers = job.nodes === undefined ? [] : graph.pipelines.map(({ reader }) => ['nodes', reader.name]);
  return [[], ...readers].flatMap((at: Path) =>
    [valueIn(job, at)?.accept].flat().flatMap((name, index): Issue[] => {
      if (typeof name !== 'string' || risks.includes(name)) return [];
      const hint = guessing(name, risks, 'the rules that this job can accept');
      return [{ path: [...at, 'accept', index], message: `is not a rule that can be accepted; ${hint}` }];
    }),
  );
}

/** The end of a sentence that tells how to accept these rules, in the syntax of the job's own file. */
export function acceptLine({ path, settingsKey, impliedRisks = [] }: SourceFile, accepted: string[]): string {
  const rules = accepted.filter((rule) => !impliedRisks.includes(rule));
  const isJson = settingsKey !== undefined || path.toLowerCase().endsWith('.json');
  const line = isJson
    ? `"accept": [${rules.map((rule) => `"${rule}"`).join(', ')}]`
    : `accept: [${rules.join(', ')}]`;
  return `put \`${line}\` in ${settingsKey ? `\`${settingsKey}\`` : 'the job'}.`;
}
