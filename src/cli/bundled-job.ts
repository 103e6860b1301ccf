// Loads a bundle that was given in place of a job file. This module is imported lazily.
import { checkNeeds, openBundle } from '../bundle/open/open.js';
import { applySnapshot, awaitsImport, type SnapshotUse } from '../bundle/snapshot.js';
import type { Invocation, RunOptions } from '../engine/commands/session.js';
import { type JobHeader, reviveJob, reviveJobHeader } from '../job/load.js';
import { statePath } from '../job/state-path.js';
import type { Call } from './call.js';

export async function loadBundledHeader(call: Call, file: string): Promise<JobHeader> {
  const bundle = await openBundle(file, call.terminal.log);
  const header = reviveJobHeader(bundle.definition, call.parameters);
  if (await awaitsImport(bundle, header.name, statePath(call.flags.state, header)))
    call.terminal.log(
      'info',
      "The bundle's snapshot is not in the state file yet. Its first run imports it, unless the state has a copy.",
    );
  return header;
}

export async function loadBundledInvocation(
  call: Call,
  file: string,
  options: RunOptions,
  use: SnapshotUse,
): Promise<Invocation> {
  const { flags, parameters, terminal, stop } = call;
  const bundle = await openBundle(file, terminal.log);
  for (const warning of checkNeeds(bundle)) terminal.log('warn', warning);
  const job = await reviveJob(bundle.definition, parameters);
  const invocation = { job, statePath: statePath(flags.state, job), options, observer: terminal, stop };
  return { ...invocation, statePath: await applySnapshot(invocation, bundle, use) };
}
