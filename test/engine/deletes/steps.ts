import { join } from 'node:path';
import { withSession } from '../../../src/engine/commands/session.js';
import { hardDeletes } from '../../../src/engine/inspect/audit/hard-deletes.js';
import { inspect } from '../../../src/engine/inspect/inspect.js';
import { loadJob } from '../../../src/job/load.js';
import { NO_COPY } from '../../support/state-copy.js';
import type { Scenario } from '../../support/steps.js';

export const MIRROR = { deletes: { hard: 'mirror' } };
export const KEEP = { deletes: { hard: 'keep' } };
export const BOTH_CHOICES = /`deletes: \{ hard: mirror \}`.*`deletes: \{ hard: keep \}`/;

export const only = (where: object) => ({ transform: [{ use: 'filter', where }] });

/** What each target of each stream does about hard deletes, as a run without any state would find it. */
export async function policies(s: Scenario, file: string) {
  const job = await loadJob(file, s.env);
  const invocation = {
    job: { ...job, state: { ...job.state, ...NO_COPY } },
    statePath: join(s.folder, 'absent.db'),
    options: {},
    observer: { log: () => undefined, progress: () => undefined },
    stop: new AbortController().signal,
  };
  return withSession(invocation, { writes: false }, async ({ context, labels }) => {
    const streams = await Promise.all(labels.map((label) => inspect(context, label, {})));
    return streams.flatMap((stream) => stream.targets.map((target) => hardDeletes(stream, target)));
  });
}

/** The findings of `sync check` for one rule. */
export async function findings(s: Scenario, job: string, rule: string) {
  const { json } = await s.cli(['check', job, '--json']);
  return json.findings.filter((finding) => finding.rule === rule);
}
