// Streams that share a table or a statement form a group, because the preSql or postSql of one affects them all.
import { writersOf } from '../../job/job.js';
import type { Scripts } from '../../plugin/writer.js';
import { type ConnectContext, listStreams } from '../inspect/connect.js';
import type { StreamGroup } from '../run/load-step.js';
import type { Context } from '../runtime/context.js';
import { ScriptStep, type StreamScripts } from './load-step.js';

/** Divides the command's streams into groups. A stream without preSql or postSql is a group of one. */
export async function groupStreams(context: ConnectContext, chosen: string[]): Promise<StreamGroup[]> {
  const { options } = context;
  // A group may have streams that --stream leaves out, and its step must know them.
  const all = options.stream === undefined ? chosen : await listStreams({ ...context, options: {} });
  const steps = new Map<string, ScriptStep>();
  for (const members of linkStreams(await findScripts(context, all))) {
    if (!members.some(hasStatements)) continue;
    const step = new ScriptStep(members, context);
    for (const { label } of members) steps.set(label, step);
  }

  const groups = new Map<unknown, StreamGroup>();
  for (const label of chosen) {
    const step = steps.get(label);
    if (!step) groups.set(label, { labels: [label], step: {} });
    // Rejects and repairs are sent into the table as it is, so no statement runs around them.
    else if (options.byKeyOnly)
      groups.set(label, { labels: [label], step: { describe: () => step.describe(label, true) } });
    else groups.set(step, { labels: [...(groups.get(step)?.labels ?? []), label], step });
  }
  return [...groups.values()];
}

function hasStatements({ scripts }: StreamScripts): boolean {
  return [...scripts.values()].some(({ preSql, postSql }) => preSql.length + postSql.length > 0);
}

/** Returns nothing if no stream has a statement. */
async function findScripts(
  { job, plugins }: Pick<Context, 'job' | 'plugins'>,
  labels: string[],
): Promise<StreamScripts[]> {
  const settled = await Promise.allSettled(
    labels.map(async (label): Promise<StreamScripts> => {
      const { flow, incremental, stream } = await job.pipeline(label);
      const scripts = new Map<string, Scripts>();
      for (const { name, spec } of writersOf(flow)) {
        const found = (await plugins.writer(spec)).scripts?.(stream);
        if (found) scripts.set(name, found);
      }
      return { label, scripts, isIncremental: incremental !== undefined };
    }),
  );
  const streams = settled.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
  if (!streams.some(hasStatements)) return [];
  // A stream whose table is unknown may share the one that is about to be erased.
  for (const each of settled) if (each.status === 'rejected') throw each.reason;
  return streams;
}

/** The sets of streams that a table or a statement links, directly or through other streams. Each set keeps their order. */
function linkStreams(streams: StreamScripts[]): StreamScripts[][] {
  const sets = new Map(streams.map((stream) => [stream, [stream]]));
  const lastUsers = new Map<string, StreamScripts>();
  for (const stream of streams) {
    const links = [...stream.scripts.values()].flatMap(({ scope, table, preSql, postSql }) =>
      [table, ...preSql, ...postSql].map((each) => `${scope}\n${each}`),
    );
    for (const link of links) {
      const [own, other] = [sets.get(stream)!, sets.get(lastUsers.get(link) ?? stream)!];
      lastUsers.set(link, stream);
      if (own === other) continue;
      for (const each of own) sets.set(each, other);
      other.push(...own);
    }
  }
  const order = new Map(streams.map((stream, index) => [stream, index]));
  return [...new Set(sets.values())].map((set) => set.sort((a, b) => order.get(a)! - order.get(b)!));
}
