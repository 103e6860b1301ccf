import { setTimeout as sleep } from 'node:timers/promises';
import { cut, dropReply } from '../../test/support/clickhouse-faults.js';
import type { Random } from '../sample/random.js';
import type { Rig } from './rig.js';

type Run = ReturnType<Rig['start']>;

/** `share` is how often each is dealt, out of one deck. */
const FAULTS = {
  killedCli: { share: 8, strike: (_, run) => run.kill() },
  killedMongodb: { share: 1, strike: (rig) => rig.restartMongodb() },
  killedClickhouse: { share: 1, strike: (rig) => rig.clickhouse.restart() },
  cutMongodb: { share: 2, strike: (rig) => rig.mongodbProxy.cut() },
  cutInsert: { share: 1, strike: (rig) => rig.clickhouseProxy.onInsert(1, cut) },
  lostReply: { share: 2, strike: (rig) => rig.clickhouseProxy.onInsert(1, dropReply) },
} satisfies Record<string, { share: number; strike(rig: Rig, run: Run): unknown }>;

type FaultName = keyof typeof FAULTS;

const NAMES = Object.keys(FAULTS) as FaultName[];
const MOST_REQUESTS_BETWEEN = 6;
/** Some runs are left in peace, since only one that ends can be compared. */
const SPARE_ONE_IN = 6;
const MOST_DELAY = 30;

/** Deals faults from a shuffled deck, so that ten kills hit each of the three processes whatever the seed. */
export class Faults {
  readonly dealt = Object.fromEntries(NAMES.map((name) => [name, 0])) as Record<FaultName, number>;
  #deck: FaultName[] = [];
  #onRequest?: (isInsert: boolean) => void;

  constructor(
    private readonly rig: Rig,
    private readonly random: Random,
  ) {
    rig.clickhouseProxy.on(({ query }) => void this.#onRequest?.(query.startsWith('INSERT')));
  }

  get kills() {
    return this.dealt.killedCli + this.dealt.killedMongodb + this.dealt.killedClickhouse;
  }

  /** Strikes again and again, until `run` has ended or there have been `kills` in all, or `strikes` of it. */
  async harass(run: Run, kills: number, strikes = Infinity) {
    if (this.random.below(SPARE_ONE_IN) === 0) return;
    let ended = false;
    const done = run.done.then(() => (ended = true));
    while (this.kills < kills && strikes-- > 0) {
      await Promise.race([done, this.#moment()]);
      if (ended) return;
      const name = this.#draw();
      this.dealt[name]++;
      await FAULTS[name].strike(this.rig, run);
    }
  }

  /** Goes by the run's requests, so that on a slow machine the faults do not all fall into its start-up. */
  async #moment() {
    let left = 1 + this.random.below(MOST_REQUESTS_BETWEEN);
    const delay = this.random.below(MOST_DELAY);
    const whileWriting = this.random.below(6) > 0;
    await new Promise<void>((resolve) => {
      this.#onRequest = (isInsert) => {
        if ((isInsert || !whileWriting) && --left === 0) resolve();
      };
    });
    await sleep(delay);
  }

  #draw() {
    if (this.#deck.length === 0) this.#deck = NAMES.flatMap((name) => Array(FAULTS[name].share).fill(name));
    return this.#deck.splice(this.random.below(this.#deck.length), 1)[0]!;
  }
}
