// The differences that the audit has found and cannot remove. The copy is then not right, so the run must not exit 0.
import type { Problem } from '../../plugin/errors.js';
import { formatList, pluralize } from '../../plugin/helpers/text.js';
import type { Verdict } from '../verify/confirm.js';
import type { AuditedTarget } from './audited-target.js';

export class Unrepaired {
  private rows = 0;
  private readonly reasons = new Set<string>();
  private readonly unfilledColumns = new Set<string>();

  constructor(private readonly audited: AuditedTarget) {}

  /** For the differences that a repair did not remove, although nothing explains them. */
  add(verdicts: readonly Verdict[]): void {
    this.rows += verdicts.length;
    for (const { fields, reason } of verdicts)
      for (const text of reason === undefined ? fields : [reason]) this.reasons.add(text);
  }

  /** For the columns in which a repair would erase values that came from elsewhere. */
  addUnfilledColumns(columns: readonly string[]): void {
    for (const column of columns) this.unfilledColumns.add(column);
  }

  /** Returns why the run must fail for what was added since the last call, if it must. */
  takeProblem(): Problem | undefined {
    const { rows, reasons, unfilledColumns } = this;
    const { run, name } = this.audited;
    if (unfilledColumns.size > 0) {
      return {
        message: `${name} has values in ${formatList([...unfilledColumns])} that no document has, and a repair would erase them. The run's changes are committed.`,
        fix: 'If they are your own, list the other columns in `writer.columns`, and run once with `accept: [hiding-changed]`. If they are wrong, use `sync verify --repair`.',
      };
    }
    if (rows === 0) return undefined;
    const why = reasons.size > 0 ? `: ${formatList([...reasons])}` : '';
    const message = `The audit could not repair ${pluralize(rows, 'row')} of ${name}${why}.`;
    const fix = '`sync verify` shows their keys. If they are meant to differ, set `audit: false`.';
    this.rows = 0;
    reasons.clear();
    // With such a risk, the job has agreed that two documents may share a row, or that an old row may win.
    const acceptsWrongRows = run.inspection.pipeline.accept.some((rule) => /^(key|table)-/.test(rule));
    if (!acceptsWrongRows) return { message, fix };
    run.warn(`${message} ${fix}`);
    return undefined;
  }
}
