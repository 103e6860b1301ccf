import { HOOK_EVENTS } from '../plugin/hook.js';
import { isObject, type Json } from '../plugin/json.js';
import { type Issue, validate } from './issues.js';
import type { JobContext, JobHook } from './job.js';
import { resolveNode } from './plugins.js';
import { hookSchema } from './schema.js';

/** Validates each entry of a job's filled `hooks`, and returns those that are valid. */
export async function resolveHooks(
  hooks: Json | undefined,
  issues: Issue[],
  context: JobContext,
): Promise<JobHook[]> {
  const resolved: JobHook[] = [];
  for (const event of HOOK_EVENTS) {
    const given = isObject(hooks) ? hooks[event] : undefined;
    for (const [index, entry] of [given ?? []].flat().entries()) {
      const at = Array.isArray(given) ? ['hooks', event, index] : ['hooks', event];
      const common = validate(hookSchema, entry, issues, at);
      const node = await resolveNode(['hook'], entry, issues, { at, context, common: ['timeout'] });
      if (!common || !node) continue;
      resolved.push({
        ...node,
        use: common.use,
        event,
        name: `${at.join('.')} (${common.use})`,
        timeout: common.timeout,
      });
    }
  }
  return resolved;
}
