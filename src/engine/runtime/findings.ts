import { type Finding, type Problem, SyncError } from '../../plugin/errors.js';

export function isFatal({ level }: Finding): boolean {
  return level === 'fatal';
}

export function formatProblem({ message, fix }: Problem | SyncError): string {
  return fix ? `${message} ${fix}` : message;
}

/** Throws one error that names all the fatal findings, if there are any. */
export function refuseIfFatal(findings: readonly Finding[]): void {
  const fatal = findings.filter(isFatal);
  if (fatal.length > 0) throw SyncError.refused(fatal.map(formatProblem).join('\n'));
}

/** Turns an error into a finding, for the commands that report all problems and not just the first. */
export function fatalFinding(rule: string, thrown: unknown): Finding {
  const { message, fix = 'Correct this, and check again.' } = SyncError.from(thrown);
  return { level: 'fatal', rule, message, fix };
}
