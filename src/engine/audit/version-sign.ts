// Watches the greatest version in a destination. If it falls, the table has lost rows, as when it is restored from a
// backup. If it is not one of this job's, someone else has written. Either may have left old values, which no count can
// show, so a whole pass follows at once.
import type { VersionRange } from '../../plugin/writer.js';
import type { AuditProgress } from '../../state/schema.js';
import { savedDeletesNote } from '../inspect/audit/hard-deletes.js';
import { generationAbove } from '../run/prepare-targets.js';
import { BATCHES_PER_GENERATION } from '../task/protocol.js';
import type { AuditedTarget } from './audited-target.js';
import { isCheckDue, nextCheck } from './pace.js';

const firstVersionOf = (generation: number): bigint => BigInt(generation) * BATCHES_PER_GENERATION;

export class VersionSign {
  /** All versions below this one have been seen, or may be from this job's earlier runs. Absent if it does not check. */
  private knownBelow: bigint | undefined;
  /** How many of the run's generations are accounted for. */
  private generations = 0;

  constructor(private readonly audited: AuditedTarget) {}

  /** The load's own rows would hide the sign, so it must be checked before them. */
  async beforeLoad(): Promise<void> {
    const { audited } = this;
    const { context, inspection, state } = audited.run;
    const { destination } = audited.target;
    const { mayHoldOtherRows, empty, expires } = destination;
    const { version, versionsAfter } = audited.progress;
    if (!destination.greatestVersion || mayHoldOtherRows) return;
    if (audited.isRepeating && !isCheckDue(Date.now(), versionsAfter, audited.settings)) return;

    const start = performance.now();
    const greatest = empty ? 0n : await this.fetchGreatest();
    // The check after the load makes two more queries like this one.
    const time = 3 * (performance.now() - start);
    const firstUnused = firstVersionOf(((await context.store.generation(inspection.saved.key)) ?? 0) + 1);
    this.knownBelow = greatest < firstUnused ? firstUnused : greatest + 1n;
    audited.update({
      version: String(greatest),
      versionsAfter: audited.isRepeating ? nextCheck(Date.now(), time, audited.settings) : undefined,
    });

    // A load of everything replaces all old values anyway.
    if (state.watermark === null || context.options.full) return;
    // A TTL may remove the newest rows at any time, such as the tombstones of old documents.
    if (greatest < BigInt(version ?? 0) && !expires) this.recordDamage('lost-rows');
    else if (greatest >= firstUnused && greatest > BigInt(version ?? 0)) this.recordDamage('other-writer');
  }

  /** Looks for rows that someone else has written while this run wrote, and notes the new greatest version. */
  async afterWrites(): Promise<void> {
    const { audited, knownBelow } = this;
    const { checkpoints } = audited.run;
    if (
      knownBelow === undefined ||
      !audited.run.dispatcher.hasWritten ||
      checkpoints.generations.length === this.generations
    )
      return;
    this.generations = checkpoints.generations.length;
    // A tombstone that retires an old row may have the version just before those of its generation.
    const own = checkpoints.generations.map((each) => ({
      from: firstVersionOf(each) - 1n,
      before: firstVersionOf(each + 1),
    }));
    const [greatest, foreign] = await Promise.all([this.fetchGreatest(), this.fetchGreatest(own)]);
    audited.update({ version: String(greatest) });
    if (foreign < knownBelow) return;
    this.knownBelow = foreign + 1n;
    this.recordDamage('other-writer');
  }

  /** Later rows of this run must win over whatever is there, whoever wrote it. */
  private async fetchGreatest(except?: VersionRange[]): Promise<bigint> {
    const { run, target } = this.audited;
    const greatest = await this.audited.ask(() => target.destination.greatestVersion!(except));
    run.checkpoints.raiseGenerationFloor(generationAbove(greatest, target.destination.endpoint));
    return greatest;
  }

  private recordDamage(damage: NonNullable<AuditProgress['damage']>): void {
    const { audited } = this;
    // Jobs that divide one source by their steps write under one label, and each sees the versions of the others.
    if (damage === 'other-writer' && savedDeletesNote(audited.target)?.isMixed) return;
    audited.update({ damage, pass: undefined, droppedKeys: undefined });
    audited.run.warn(
      damage === 'lost-rows'
        ? `${audited.name} has lost the newest rows that this job wrote, as after a restore or a dropped partition. All of it is compared now.`
        : `${audited.name} has rows with a version that this job did not write, so all of it is compared now. If a second copy of the job is running, stop one of them.`,
    );
  }
}
