import { checkJob, type CheckResult, fatalFinding } from '../../engine/commands/check.js';
import { pluralize } from '../../plugin/helpers/text.js';
import { define, forEachJobFile, type Register } from '../command.js';
import { EXIT } from '../call.js';
import { findingsText, hasFatal } from '../output/findings.js';
import { invocationOf, JOB_HELP, jobNameOf } from '../job-argument.js';
import { addScopeFlags, type RunFlags, runOptions } from '../flags/run-flags.js';

/** Each line of a job file's error is one mistake. */
function unreadable(file: string, error: unknown): CheckResult {
  const finding = fatalFinding('job-file', error);
  const findings = finding.message.split('\n').map((message) => ({ ...finding, message, stream: null }));
  return { job: jobNameOf(file)!, findings, accepted: [] };
}

function text({ job, findings, accepted }: CheckResult): string {
  const fatal = findings.filter(({ level }) => level === 'fatal').length;
  const verdict = fatal > 0 ? `cannot run: ${pluralize(fatal, 'fatal finding')}` : 'ready to run';
  return [
    `${job}: ${verdict}, ${pluralize(findings.length - fatal, 'warning')}`,
    ...(accepted.length > 0 ? [`accepted: ${accepted.join(', ')}`] : []),
    ...findingsText(findings),
  ].join('\n');
}

export const check: Register = (parent) => {
  const command = parent
    .command('check')
    .description('find mistakes before a run; changes nothing')
    .argument('<job...>', JOB_HELP.files);
  define<RunFlags>(addScopeFlags(command), (call) => {
    const options = runOptions(call.flags);
    return forEachJobFile(call, async (file) => {
      const result = await invocationOf(call, file, options).then(checkJob, (error: unknown) =>
        unreadable(file, error),
      );
      call.terminal.result(result, () => text(result));
      return hasFatal(result.findings) ? EXIT.refused : EXIT.success;
    });
  });
};
