// Finds the writer beside whose destinations a job keeps the copy of its state.
import { isObject, type Json, type JsonObject } from '../plugin/helpers/json.js';
import { declaredNodes } from './graph/declared.js';
import type { NodeSpec } from './job.js';
import { valueIn, withoutKeys } from './json-tree.js';
import type { JobHeader } from './load.js';
import { findPlugins } from './plugins/registry.js';
import { fill } from './variables.js';

const entriesIn = (value: Json | undefined): JsonObject[] =>
  isObject(value) ? Object.values(value).flatMap((each) => (isObject(each) ? [each] : [])) : [];

function isIncremental(settings: JsonObject): boolean {
  const parts = [...entriesIn(settings.nodes), ...entriesIn(settings.streams)];
  return isObject(settings.incremental) || parts.some(isIncremental);
}

/**
 * Gives the first writer that can keep the copy, or nothing if the job has none or wants no copy. It does not validate
 * the job, so that a command for the state needs no variables but that writer's.
 */
export async function findStateCopyWriter(job: JobHeader): Promise<NodeSpec | undefined> {
  const { definition, variables, context, state } = job;
  const { data } = definition;
  if (!(state.copy ?? isIncremental(data))) return undefined;
  for (const { at, common } of declaredNodes(data, []).filter(({ kinds }) => kinds[0] === 'writer')) {
    const node = valueIn(data, at);
    const use = fill(node?.use ?? null, variables, []);
    if (!node || typeof use !== 'string') continue;
    const [plugin] = await findPlugins(['writer'], use, context.code ?? context.directory).catch(() => []);
    if (plugin?.hasStateTable) return { settings: withoutKeys(node, common), context };
  }
  return undefined;
}
