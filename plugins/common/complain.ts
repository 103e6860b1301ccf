import type { z } from 'zod';

/** Reports a problem with the option `key`, from a check that sees all of a plugin's options. */
export function complain(context: z.RefinementCtx, key: string, message: string): void {
  context.addIssue({ code: 'custom', path: [key], message });
}
