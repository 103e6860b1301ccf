// Finds out whether the steps before a writer repeat their output. If they do not, as when a script stamps the time, rows
// that differ prove nothing, and the audit compares only keys.
//
// A few documents go through the steps twice, as if in different runs. Digests of the results are saved, so a step whose
// output changes only with the day is noticed too, before any row is written again for it.
import { Batch } from '../../plugin/batch.js';
import { shortHash } from '../../plugin/helpers/digest.js';
import { mayVaryOutput } from '../inspect/audit/filter.js';
import { openPreview, type PreviewOptions } from '../inspect/preview.js';
import { selectionForAll, stepNodes } from '../inspect/projection.js';
import type { Verdict } from '../verify/confirm.js';
import { splitSource } from '../verify/source.js';
import type { AuditedTarget } from './audited-target.js';

const SAMPLE_SIZE = 16;
const DIGITS = 10;
/** Stands for the output of a document that the steps drop. */
const DROPPED = '';
const ANOTHER_RUN: PreviewOptions['run'] = { run: 1, task: 1, kind: 'incremental', plannedAt: 0 };

/** By the digest of each document, the digest of its output. */
type Outputs = Record<string, string>;

export class StepSamples {
  /** False if the steps are known to repeat their output. */
  readonly mayVary: boolean;
  private readonly isStateful: boolean;
  private firstDocumentsChecked: Promise<void> | undefined;
  private hasCheckedDiffering = false;

  constructor(private readonly audited: AuditedTarget) {
    const steps = stepNodes(audited.run.inspection, [audited.target.node.name], 'scratch');
    this.isStateful = steps.some(({ pluginState }) => pluginState);
    this.mayVary = this.isStateful || mayVaryOutput(audited.run.inspection, audited.target.node.name);
  }

  /** Whether the steps are known not to repeat their output. */
  get vary(): boolean {
    return this.isStateful || this.audited.progress.stepsVary === true;
  }

  /** The first sample is taken before the rows that it is to vouch for are written. */
  async beforeLoad(): Promise<void> {
    const { first = {} } = this.audited.progress.stepSamples ?? {};
    if (Object.keys(first).length === 0) await this.checkFirstDocuments();
  }

  /** Samples the stream's first documents, once in a run. Returns `vary`. */
  async check(): Promise<boolean> {
    await (this.firstDocumentsChecked ??= this.checkFirstDocuments());
    return this.vary;
  }

  /** Samples documents whose rows differ, since a step may stamp only some. Returns `vary`. */
  async checkDiffering(verdicts: readonly Verdict[]): Promise<boolean> {
    const differing = verdicts.filter(({ absence }) => absence !== 'gone');
    if (!this.mayVary || this.vary || differing.length === 0) return this.vary;
    const { inspection } = this.audited.run;
    // The lowest hashes are chosen, so that each pass chooses the same documents.
    const chosen = differing.sort((a, b) => (a.keyHash < b.keyHash ? -1 : 1)).slice(0, SAMPLE_SIZE);
    const keys = Batch.from(chosen.map(({ key }) => Buffer.from(key, 'base64')));
    const outputs = await this.sample(() =>
      inspection.reader.lookup!(inspection.stream.name, keys, selectionForAll(inspection)),
    );
    if (!this.hasCheckedDiffering) this.remember('differing', outputs);
    this.hasCheckedDiffering = true;
    return this.vary;
  }

  recordVariation(): void {
    if (this.vary) return;
    const { audited } = this;
    audited.update({ stepsVary: true, stepSamples: undefined });
    audited.run.warn(
      `The steps before ${audited.name} give different results for the same document, so from now on the audit compares only its keys. A run with --full checks that again.`,
    );
  }

  private async checkFirstDocuments(): Promise<void> {
    if (!this.mayVary || this.vary) return;
    const { inspection } = this.audited.run;
    const inputs = await this.audited.inputs({ keysOnly: true });
    const [slice] = await splitSource(inputs);
    if (!slice) return;
    const request = {
      range: slice.range,
      batchLimit: { records: SAMPLE_SIZE },
      ...selectionForAll(inspection),
    };
    this.remember(
      'first',
      await this.sample(() => inspection.reader.read(inspection.stream.name, request, inputs.readContext)),
    );
  }

  /** Takes the first documents that `read` gives through the steps, and compares the results with all that are known. */
  private async sample(read: () => AsyncIterable<Batch>): Promise<Outputs> {
    const { audited } = this;
    const documents = await audited.ask(async () => {
      for await (const batch of read())
        if (batch.length > 0) return batch.select([...batch.offsets.keys()].slice(0, SAMPLE_SIZE));
      return Batch.from([]);
    });
    const outputs = await this.transform(documents);
    const known = [
      await this.transform(documents, ANOTHER_RUN),
      ...Object.values(audited.progress.stepSamples ?? {}),
    ];
    // A job that asks for `mirror` wants the row gone once its steps drop the document.
    const mayDrop = audited.run.inspection.pipeline.deletes?.hard === 'mirror';
    const disagrees = ([document, output]: [string, string]): boolean =>
      known.some(
        ({ [document]: other = output }) =>
          other !== output && !(mayDrop && [other, output].includes(DROPPED)),
      );
    if (Object.entries(outputs).some(disagrees)) this.recordVariation();
    return outputs;
  }

  private async transform(documents: Batch, run?: PreviewOptions['run']): Promise<Outputs> {
    const { context, inspection } = this.audited.run;
    const names = Array.from(documents.offsets, (_, row) => shortHash(documents.document(row), DIGITS));
    const digests: Outputs = Object.fromEntries(names.map((name) => [name, DROPPED]));
    const { outputs } = await this.audited.ask(async () =>
      (await openPreview(context, inspection, this.audited.target.node.name, { run })).transform(documents),
    );
    for (const traced of outputs) {
      for (const row of traced.batch.offsets.keys())
        digests[names[traced.origin(row)]!] = shortHash(traced.batch.document(row), DIGITS);
    }
    return digests;
  }

  private remember(name: 'first' | 'differing', outputs: Outputs): void {
    const { audited } = this;
    if (!this.vary) audited.update({ stepSamples: { ...audited.progress.stepSamples, [name]: outputs } });
  }
}
