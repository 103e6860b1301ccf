// Applies a job's `accept` to the findings of one stream.
import type { Job, Pipeline } from '../../../job/job.js';
import type { Finding, Problem } from '../../../plugin/errors.js';
import type { CommandOptions, Context } from '../../runtime/context.js';
import { isFatal } from '../../runtime/findings.js';
import type { Inspection } from '../inspection.js';

/** The key `allowResend` and its flag are another way to accept the rule `resend`. */
export function accepts(rule: string, pipeline: Pipeline, options: CommandOptions = {}): boolean {
  if (rule === 'resend' && (pipeline.allowResend || options.allowResend)) return true;
  return pipeline.accept.includes(rule);
}

/** Adds to a problem's fix the line that accepts `rules`, together with what the job accepts already. */
export function withAcceptLine<Found extends Problem>(
  problem: Found,
  rules: string[],
  job: Job,
  pipeline: Pipeline,
): Found {
  const line = job.acceptLine([...new Set([...pipeline.accept, ...rules])]);
  return { ...problem, fix: `${problem.fix} If you mean it as it is, ${line}` };
}

/** Takes out the findings that the job accepts. Each risk that is left names the one line that accepts them all. */
export function applyAccept(
  found: Finding[],
  { job, options }: Pick<Context, 'job' | 'options'>,
  pipeline: Pipeline,
): Pick<Inspection, 'findings' | 'accepted'> {
  const isRisk = (finding: Finding): boolean => isFatal(finding) && pipeline.risks.includes(finding.rule);
  const isAccepted = (finding: Finding): boolean =>
    isRisk(finding) && accepts(finding.rule, pipeline, options);
  const left = found.filter((finding) => !isAccepted(finding));
  const refusing = left.filter(isRisk).map(({ rule }) => rule);
  return {
    findings: left.map((each) => (isRisk(each) ? withAcceptLine(each, refusing, job, pipeline) : each)),
    accepted: [...new Set(found.filter(isAccepted).map(({ rule }) => rule))],
  };
}
