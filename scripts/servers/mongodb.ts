import { waitFor } from '../wait-for.js';
import {
  adminCommand,
  mongoUrl,
  startMongod,
  startMongos,
  type MongoProcess,
  type MongoProcessOptions,
} from './mongo-process.js';
import { findMongod } from './mongod-binary.js';
import { allStarted, type Server } from './server-process.js';

export interface MongoOptions extends Partial<MongoProcessOptions> {
  /** Makes a replica set of this many members. */
  replicas?: number;
  /** Makes a cluster of this many shards, named `shard0` and so on, behind one mongos. */
  shards?: number;
  /** A release from conda-forge, such as `5.0`. */
  version?: string;
}

/** `kill()`, `restart()` and `stop()` act on every member. `pid` is the first member's. */
export interface MongoServer extends Server {
  /** Each process, with a URL that reaches it alone. In a sharded cluster the first is mongos. */
  members: MongoProcess[];
  /** Waits for the member that takes writes. */
  primary(): Promise<MongoProcess>;
}

const REPLICA_SET = 'rs0';

/** Starts a real MongoDB, standalone unless told otherwise, with failpoints enabled. */
export async function startMongo({ replicas, shards, version, ...rest }: MongoOptions = {}) {
  const options = { ...rest, binary: rest.binary ?? (await findMongod(version)) };
  const members: MongoProcess[] = [];
  const onAll = async (action: 'kill' | 'restart' | 'stop') =>
    void (await Promise.all(members.map((member) => member[action]())));

  try {
    if (shards) await addShardedCluster(members, options, shards);
    else if (replicas) await addReplicaSet(members, options, REPLICA_SET, replicas);
    else members.push(await startMongod(options));

    const entries = shards ? members.slice(0, 1) : members;
    const primary = () => primaryOf(entries, options);
    if (options.auth) {
      const { username, password } = options.auth;
      const command = { createUser: username, pwd: password, roles: ['root'] };
      await adminCommand((await primary()).host, options, command);
    }

    const hosts = entries.map(({ host }) => host);
    return {
      url: mongoUrl(hosts, options, replicas && !shards ? { replicaSet: REPLICA_SET } : {}),
      get pid() {
        return members[0]!.pid;
      },
      members,
      primary,
      kill: () => onAll('kill'),
      stop: () => onAll('stop'),
      async restart() {
        await onAll('restart');
        await primary();
      },
    } satisfies MongoServer;
  } catch (error) {
    await onAll('stop');
    throw error;
  }
}

/** Adds the set's processes to `members`, and returns its address as `name/host,host`. */
async function addReplicaSet(
  members: MongoProcess[],
  options: MongoProcessOptions,
  name: string,
  size: number,
  role?: '--configsvr' | '--shardsvr',
) {
  const args = [`--replSet=${name}`, '--oplogSize=256', ...(role ? [role] : [])];
  const set = await allStarted(Array.from({ length: size }, () => startMongod(options, args)));
  members.push(...set);
  const hosts = set.map(({ host }) => host);
  await adminCommand(hosts[0]!, options, {
    replSetInitiate: {
      _id: name,
      configsvr: role === '--configsvr',
      members: hosts.map((host, _id) => ({ _id, host })),
      settings: { electionTimeoutMillis: 3000, heartbeatIntervalMillis: 500 },
    },
  });
  await primaryOf(set, options);
  return `${name}/${hosts.join(',')}`;
}

async function addShardedCluster(members: MongoProcess[], options: MongoProcessOptions, shards: number) {
  const configServers = await addReplicaSet(members, options, 'config', 1, '--configsvr');
  const mongos = await startMongos(options, configServers);
  members.unshift(mongos);
  for (let index = 0; index < shards; index++) {
    const addShard = await addReplicaSet(members, options, `shard${index}`, 1, '--shardsvr');
    await adminCommand(mongos.host, options, { addShard });
  }
}

function primaryOf(members: MongoProcess[], options: MongoProcessOptions) {
  return waitFor('a primary', async () => {
    for (const member of members) {
      const reply = await adminCommand(member.host, options, { isMaster: 1 }).catch(() => undefined);
      if (reply?.ismaster) return member;
    }
    return undefined;
  });
}
