import type { Scripts } from '../plugin/writer.js';
import { connectReader } from './connect.js';
import type { Context } from './context.js';

/** Streams that share a table or a statement, so that the preSql or postSql of one bears on them all. */
export interface Group {
  scripts: Map<string, Scripts>;
  /** Whether none is a full copy. Only then can one of them run without the others. */
  isIncremental: boolean;
}

interface Entry {
  stream: string;
  scripts: Scripts | undefined;
  isIncremental: boolean;
}

const hasStatements = ({ scripts }: Entry): boolean =>
  scripts !== undefined && scripts.preSql.length + scripts.postSql.length > 0;

/** The group of each stream that has one. `chosen` are the command's streams, and a group may reach beyond them. */
export async function findGroups(
  context: Omit<Context, 'store'>,
  chosen: string[],
): Promise<Map<string, Group>> {
  const { job, nodes, options } = context;
  const streams = options.stream === undefined ? chosen : await connectReader({ ...context, options: {} });
  const settled = await Promise.allSettled(
    streams.map(async (stream): Promise<Entry> => {
      const { writer, incremental } = await job.pipeline(stream);
      const scripts = (await nodes.writer(writer)).scripts?.(stream);
      return { stream, scripts, isIncremental: incremental !== undefined };
    }),
  );
  const entries = settled.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
  if (!entries.some(hasStatements)) return new Map();
  // A stream whose table is unknown may share the one that is about to be erased.
  for (const each of settled) if (each.status === 'rejected') throw each.reason;

  const groups = new Map<string, Group>();
  for (const members of linked(entries).filter((each) => each.some(hasStatements))) {
    const group = {
      scripts: new Map(members.map(({ stream, scripts }) => [stream, scripts!])),
      isIncremental: members.every(({ isIncremental }) => isIncremental),
    };
    for (const { stream } of members) groups.set(stream, group);
  }
  return groups;
}

/** The sets of entries that a table or a statement links, directly or through others. Each keeps their order. */
function linked(entries: Entry[]): Entry[][] {
  const sets = new Map(entries.map((entry) => [entry, [entry]]));
  const holders = new Map<string, Entry>();
  for (const entry of entries) {
    if (!entry.scripts) continue;
    const { scope, table, preSql, postSql } = entry.scripts;
    for (const key of [table, ...preSql, ...postSql].map((each) => `${scope}\n${each}`)) {
      const [own, other] = [sets.get(entry)!, sets.get(holders.get(key) ?? entry)!];
      holders.set(key, entry);
      if (own === other) continue;
      for (const each of own) sets.set(each, other);
      other.push(...own);
    }
  }
  const order = new Map(entries.map((entry, index) => [entry, index]));
  return [...new Set(sets.values())].map((set) => set.sort((a, b) => order.get(a)! - order.get(b)!));
}

/** The statements of these streams in order, each with its stream. A list that several have counts once. */
export function statementsOf(
  group: Group,
  kind: 'preSql' | 'postSql',
  streams: Iterable<string> = group.scripts.keys(),
): { stream: string; statement: string }[] {
  const seen = new Set<string>();
  return [...streams].flatMap((stream) => {
    const list = group.scripts.get(stream)![kind];
    const id = JSON.stringify(list);
    if (seen.has(id)) return [];
    seen.add(id);
    return list.map((statement) => ({ stream, statement }));
  });
}
