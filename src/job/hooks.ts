import { isObject, type Json } from '../plugin/helpers/json.js';
import { HOOK_EVENTS, type HookEvent } from '../plugin/hook.js';
import { type Issue, validate } from './issues.js';
import type { JobContext, JobHook } from './job.js';
import type { Path } from './json-tree.js';
import { resolveNode } from './plugins/registry.js';
import { hookSchema } from './schema.js';

interface DeclaredHook {
  event: HookEvent;
  at: Path;
  entry: Json;
}

/** The keys of a hook, besides `use`, that belong to the engine and not to the plugin. */
export const HOOK_KEYS = ['timeout'];

/** The entries of a job's `hooks`, in the order in which they are called. */
export function declaredHooks(hooks: Json | undefined): DeclaredHook[] {
  return HOOK_EVENTS.flatMap((event) => {
    const given = (isObject(hooks) ? hooks[event] : undefined) ?? [];
    return Array.isArray(given)
      ? given.map((entry, index): DeclaredHook => ({ event, at: ['hooks', event, index], entry }))
      : { event, at: ['hooks', event], entry: given };
  });
}

/** Validates each entry of a job's filled `hooks`, and returns those that are valid. */
export async function resolveHooks(
  hooks: Json | undefined,
  issues: Issue[],
  context: JobContext,
): Promise<JobHook[]> {
  const resolved: JobHook[] = [];
  for (const { event, at, entry } of declaredHooks(hooks)) {
    const common = validate(hookSchema, entry, issues, at);
    const node = await resolveNode(['hook'], entry, issues, { at, context, common: HOOK_KEYS });
    if (!common || !node) continue;
    const { use, timeout } = common;
    resolved.push({ ...node, use, event, name: `${at.join('.')} (${use})`, timeout });
  }
  return resolved;
}
