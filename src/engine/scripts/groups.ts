import { writersOf } from '../../job/job.js';
import type { Scripts } from '../../plugin/writer.js';
import { connectReaders } from '../inspect/connect.js';
import type { Context } from '../runtime/context.js';

/** Streams that share a table or a statement, so that the preSql or postSql of one bears on them all. */
export interface Group {
  /** By the stream's label, and then by writer. */
  scripts: Map<string, Map<string, Scripts>>;
  /** Whether none is a full copy. Only then can one of them run without the others. */
  isIncremental: boolean;
}

interface Entry {
  stream: string;
  scripts: Map<string, Scripts>;
  isIncremental: boolean;
}

const hasStatements = ({ scripts }: Entry): boolean =>
  [...scripts.values()].some(({ preSql, postSql }) => preSql.length + postSql.length > 0);

/** The group of each stream that has one. `chosen` are the command's streams, and a group may reach beyond them. */
export async function findGroups(
  context: Omit<Context, 'store'>,
  chosen: string[],
): Promise<Map<string, Group>> {
  const { job, nodes, options } = context;
  const streams = options.stream === undefined ? chosen : await connectReaders({ ...context, options: {} });
  const settled = await Promise.allSettled(
    streams.map(async (stream): Promise<Entry> => {
      const { flow, incremental, stream: own } = await job.pipeline(stream);
      const scripts = new Map<string, Scripts>();
      for (const { name, spec } of writersOf(flow)) {
        const found = (await nodes.writer(spec)).scripts?.(own);
        if (found) scripts.set(name, found);
      }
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
      scripts: new Map(members.map(({ stream, scripts }) => [stream, scripts])),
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
    const keys = [...entry.scripts.values()].flatMap(({ scope, table, preSql, postSql }) =>
      [table, ...preSql, ...postSql].map((each) => `${scope}\n${each}`),
    );
    for (const key of keys) {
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
): { stream: string; writer: string; scope: string; statement: string }[] {
  const seen = new Set<string>();
  return [...streams].flatMap((stream) =>
    [...group.scripts.get(stream)!].flatMap(([writer, { scope, [kind]: list }]) => {
      const id = JSON.stringify([scope, list]);
      if (seen.has(id)) return [];
      seen.add(id);
      return list.map((statement) => ({ stream, writer, scope, statement }));
    }),
  );
}
