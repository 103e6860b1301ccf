// The audit finds and repairs what a cursor cannot see. It runs once a stream's changes are committed, so a failure here
// never undoes them. docs/audit.md describes it for users.
import { auditSettings } from '../inspect/audit/scope.js';
import type { StreamRun } from '../run/stream-run.js';
import type { StreamWork } from '../run/streams.js';
import { AuditedTarget } from './audited-target.js';
import { CountSigns } from './count-signs.js';
import { Healer } from './healer.js';
import { compareWhole, continuePass } from './pass.js';
import { StepSamples } from './step-samples.js';
import { Turns } from './turns.js';
import { VersionSign } from './version-sign.js';

/** Adds the audit to `load`. The result serves all streams of one command. */
export function withAudit(load: StreamWork): StreamWork {
  const turns = new Turns();
  return async (run, request) => {
    // A backfill sends one range again, and leaves all other work to the next ordinary run.
    const audits =
      request.kind === 'backfill' ? [] : openTargets(run).map((target) => new Audit(target, turns));
    for (const audit of audits) await audit.beforeLoad();
    await load(run, request);

    // A destination whose audit fails does not keep the others from theirs.
    const errors: unknown[] = [];
    for (const audit of audits) await audit.afterLoad().catch((error: unknown) => errors.push(error));
    if (errors.length > 0) throw errors[0];
  };
}

function openTargets(run: StreamRun): AuditedTarget[] {
  return run.inspection.targets.flatMap((target) => {
    const settings = auditSettings(run.inspection, target);
    if (!settings) run.checkpoints.updateDestination(target.destination.endpoint, { audit: undefined });
    return settings ? new AuditedTarget(run, target, settings) : [];
  });
}

/** One run's audit of one destination. */
class Audit {
  private readonly versions: VersionSign;
  private readonly counts: CountSigns;
  private readonly samples: StepSamples;
  private readonly healer: Healer;

  constructor(
    private readonly audited: AuditedTarget,
    private readonly turns: Turns,
  ) {
    this.versions = new VersionSign(audited);
    this.samples = new StepSamples(audited);
    this.healer = new Healer(audited, this.samples);
    this.counts = new CountSigns(audited, this.healer);
  }

  /** Takes note of what the load is about to change. The load's first save includes it. */
  async beforeLoad(): Promise<void> {
    await Promise.all([this.versions.beforeLoad(), this.counts.beforeLoad(), this.samples.beforeLoad()]);
  }

  async afterLoad(): Promise<void> {
    const { audited, healer, versions } = this;
    audited.begin();
    try {
      await versions.afterWrites();
      await this.compare();
      await versions.afterWrites();
      audited.update({ isBlocked: undefined });
      await audited.save();
    } finally {
      healer.report();
    }
  }

  private async compare(): Promise<void> {
    const { audited, counts, healer, turns } = this;
    const totals = await counts.countBothSides();
    const { damage, isBlocked } = audited.progress;
    if (totals?.isSmall && (damage || isBlocked || (await turns.claim(audited)))) {
      await counts.learnDifference(totals, await compareWhole(audited, healer, totals.rows));
      return;
    }
    if (totals) await counts.follow(totals);
    await continuePass(audited, healer, await turns.shareOfBudget(audited));
  }
}
