// The other hosts that run the live job beside the first one, each with a state file of its own.
import type { Random } from '../sample/random.js';
import type { Rig } from './rig.js';

type Run = ReturnType<Rig['start']>;

export const BUSY = 3;
/** Some of their state files are older than the copy, and one is new each time. */
const LASTING_HOSTS = 2;
const TOGETHER_ONE_IN = 4;

export class OtherHosts {
  /** How their runs have ended, and how many of them had to start again because they met another host. */
  readonly counts = { started: 0, succeeded: 0, busy: 0, gaveWay: 0, tookOverFromFrozen: 0 };
  #running = new Map<number, Run>();

  constructor(
    private readonly rig: Rig,
    private readonly random: Random,
  ) {}

  /** Call this as the first host starts. */
  maybeStartTogether() {
    if (this.random.below(TOGETHER_ONE_IN) === 0) this.#start([]);
  }

  /** Starts a host while `run` goes on. Half of the time, `run` is frozen until the new host has done its own run. */
  async startBeside(run: Run) {
    // A run gives its first contact only a few seconds, so it would rightly fail if it were frozen in that.
    const hasConnected = /Starting the|Resuming the/.test(run.output.stderr);
    if (this.random.below(2) === 0 || !hasConnected) return void this.#start([]);
    run.signal('SIGSTOP');
    const { stderr } = await this.#start(['--wait']).done;
    this.counts.tookOverFromFrozen += Number(stderr.includes('Standing by'));
    run.signal('SIGCONT');
  }

  /** Waits for all that were started since the last call. */
  async end() {
    const ended = await Promise.all([...this.#running.values()].map(({ done }) => done));
    this.#running.clear();
    for (const { status, stderr } of ended) {
      this.counts.succeeded += Number(status === 0);
      this.counts.busy += Number(status === BUSY);
      this.counts.gaveWay += Number(stderr.includes('has given way'));
    }
    return ended;
  }

  #start(flags: string[]) {
    const chosen = this.random.below(LASTING_HOSTS + 1);
    const isNew = chosen === LASTING_HOSTS || this.#running.has(chosen);
    const host = isNew ? LASTING_HOSTS + this.counts.started : chosen;
    this.counts.started++;
    const run = this.rig.startOnHost(host, flags);
    this.#running.set(host, run);
    return run;
  }
}
