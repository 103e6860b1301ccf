// The plugins that a job uses, found without the variables that a run needs.
import { declaredHooks, HOOK_KEYS, resolveHooks } from '../../job/compile.js';
import { merge } from '../../job/file/layers.js';
import { declaredNodes } from '../../job/graph/declared.js';
import { compileGraph } from '../../job/graph/pipelines.js';
import { type Issue, refuseIfInvalid, validate } from '../../job/issues.js';
import { leavesOf, type Path, valueIn, withoutKeys } from '../../job/json-tree.js';
import { findPlugins, type NodeKind } from '../../job/plugins/registry.js';
import { STAND_IN, type UnfilledNode, withStandIns } from '../../job/plugins/stand-ins.js';
import { jobSchema } from '../../job/schema.js';
import { fill, referencesIn, type Variables } from '../../job/variables.js';
import { isObject, type JsonObject } from '../../plugin/helpers/json.js';
import type { JobSource } from './source.js';

/** One node or hook. */
export interface UsedPlugin extends UnfilledNode {
  use: string;
}

const startsWith = (path: Path, start: Path): boolean => start.every((part, index) => part === path[index]);

/** Finds the mistakes that loading would find, except those that an unset variable may have caused. */
async function findIssues(
  data: JsonObject,
  { header, code }: JobSource,
  variables: Variables,
): Promise<Issue[]> {
  const filled = withStandIns(data, variables) as JsonObject;
  const found: Issue[] = [];
  const context = { job: header.name, directory: code, timeout: 0 };
  validate(jobSchema, filled, found);
  await compileGraph(data, filled, context, found);
  await resolveHooks(filled, context, found);

  const unset = leavesOf(filled).filter(({ text }) => text.includes(STAND_IN));
  const issues = found.filter(
    ({ path, message }) => !message.includes(STAND_IN) && !unset.some((leaf) => startsWith(leaf.path, path)),
  );
  // With every variable set, this finds only the references that are written wrongly. It reads no secret file.
  fill(data, Object.fromEntries(referencesIn(data).map(({ name }) => [name, ''])), issues);
  for (const { path } of unset.filter((leaf) => leaf.path.at(-1) === 'use'))
    issues.push({
      path,
      message:
        'needs its variable to be bundled; export it, or pass it with -p. A ${file:…} cannot name a plugin',
    });
  return issues;
}

async function listUsedPlugins(data: JsonObject, code: string, variables: Variables): Promise<UsedPlugin[]> {
  const uses: UsedPlugin[] = [];
  const hooks = declaredHooks(data).map(({ at }) => ({ at, kinds: ['hook' as const], common: HOOK_KEYS }));
  for (const { at, kinds, common } of [...declaredNodes(data, []), ...hooks]) {
    const { use: template, ...keys } = valueIn(data, at)!;
    const use = withStandIns(template!, variables) as string;
    const [plugin] = await findPlugins<NodeKind>(kinds, use, code);
    uses.push({ at, use, plugin: plugin!, given: withoutKeys(keys, common) });
  }
  return uses;
}

/** Includes the plugins that only some streams use. Refuses a job that would not load with any variables. */
export async function findUsedPlugins(source: JobSource, variables: Variables): Promise<UsedPlugin[]> {
  const { data, layers, code } = source;
  const overlays = Object.entries(isObject(data.streams) ? data.streams : {});
  const uses = new Map<string, UsedPlugin>();
  for (const [pattern, overlay] of [[undefined, {}] as const, ...overlays]) {
    const within = pattern === undefined ? [] : ['streams', pattern];
    const variant = merge(data, overlay as JsonObject);
    refuseIfInvalid(await findIssues(variant, source, variables), layers, within);
    for (const use of await listUsedPlugins(variant, code, variables)) {
      const id = JSON.stringify([use.at, use.use, use.given]);
      if (!uses.has(id)) uses.set(id, { ...use, at: [...within, ...use.at] });
    }
  }
  return [...uses.values()];
}
