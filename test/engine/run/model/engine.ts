import type { Database } from 'better-sqlite3';
import { SqliteLease } from '../../../../plugins/sqlite-state/lease.js';
import type { Lock } from '../../../../plugins/sqlite-state/lock.js';
import { SqliteStore } from '../../../../plugins/sqlite-state/store.js';
import { withAudit } from '../../../../src/engine/audit/audit.js';
import { runStreams } from '../../../../src/engine/commands/run-streams.js';
import { createLocalExecutor } from '../../../../src/engine/executors/local.js';
import { synchronize } from '../../../../src/engine/load/synchronize.js';
import { createCoordinator } from '../../../../src/engine/run/coordinator.js';
import { CopyKeeper, UNGUARDED } from '../../../../src/engine/run/copy-keeper.js';
import type { CommandOptions } from '../../../../src/engine/runtime/context.js';
import type { Plugins } from '../../../../src/engine/runtime/plugin-instances.js';
import { emptyStreamResult, outcomeOf } from '../../../../src/engine/runtime/result.js';
import type { Job, Pipeline } from '../../../../src/job/job.js';
import { READER_NODE } from '../../../../src/plugin/state/label.js';
import { StateManager } from '../../../../src/state/manager/state-manager.js';
import { HOLDER_TIMEOUT, IDS, LOOKBACK, type World } from './world.js';

export const KEY = { job: 'model', node: READER_NODE, stream: 'docs' };

/** The real store, with a lock that each new process takes over at once. */
export class TakenOverStore extends SqliteStore {
  #holder = 0;

  constructor(private readonly memory: Database) {
    super(memory, 'memory');
  }

  override async lock(job: string) {
    const token = ++this.#holder;
    const assertHeld = () => {
      if (token !== this.#holder) throw new Error('taken over');
    };
    return new SqliteLease(this.memory, job, { assertHeld, release() {} } as Lock);
  }
}

const PIPELINE: Pipeline = {
  reader: { name: READER_NODE, spec: { context: { job: KEY.job } } },
  flow: [
    {
      name: 'writer',
      kind: 'writer',
      inputs: [READER_NODE],
      spec: { settings: { use: 'model' } },
      needs: [],
      unusedOutputs: [],
    },
  ],
  incremental: { cursor: 'u', lookback: LOOKBACK },
  errorLimit: { records: IDS },
  channels: 2,
  accept: [],
  risks: [],
  retry: { attempts: 3, delay: 0, maxDelay: 0, timeout: 0 },
};

export interface Launch {
  options: CommandOptions;
  checkpointInterval: number;
}

export const ORDINARY: Launch = { options: {}, checkpointInterval: 0 };

/** `sync run`, from taking the lock to the last commit. */
export async function runEngine(
  store: TakenOverStore,
  { reader, writer, stateTable }: ReturnType<World['connect']>,
  settings: Partial<Pipeline>,
  { options, checkpointInterval }: Launch,
  stop: AbortSignal,
) {
  const pipeline = { ...PIPELINE, ...settings };
  const job: Job = {
    name: KEY.job,
    file: 'model.yaml',
    channels: pipeline.channels,
    pipeline: async (stream) => ({ ...pipeline, stream }),
    pipelines: [pipeline],
    hooks: [],
    variables: {},
    redact: (text) => text,
    settingLine: (...setting) => JSON.stringify(setting),
    speed: {},
    retry: pipeline.retry,
    state: { checkpointInterval, lockTimeout: HOLDER_TIMEOUT, maxRejects: Infinity },
  };
  const plugins = { reader: async () => reader, writer: async () => writer } as unknown as Plugins;
  const observer = { log() {}, progress() {} };
  const context = { job, options, plugins, store, observer, stop };
  const copyKeeper = stateTable && new CopyKeeper(context, store, stateTable);
  const stateManager = await StateManager.lock(
    store,
    copyKeeper?.stateWriter ?? store,
    job.name,
    HOLDER_TIMEOUT,
  );
  const parts = {
    context,
    stateManager,
    executor: createLocalExecutor(context),
    writeGuard: copyKeeper ?? UNGUARDED,
  };
  const coordinator = createCoordinator(parts, new Date().toISOString());
  const labels = [KEY.stream];
  return runStreams(
    coordinator,
    { labels, groups: [{ labels, step: {} }], copyKeeper },
    withAudit(synchronize),
  ).then(
    ([result]) => result!,
    (error) => ({ ...emptyStreamResult(KEY.stream), ...outcomeOf(error, stop, job.redact) }),
  );
}
